"""Source to IR or to an executable, as a record of the stages that ran."""
