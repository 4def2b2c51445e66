from harness.lit_format import configure

configure(config, lit_config, __file__)  # noqa: F821 (lit defines them)
