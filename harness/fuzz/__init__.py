"""Random programs, judged by exact derivatives. `campaign` ties the parts together."""
