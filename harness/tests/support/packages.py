"""Small Cargo packages."""

FEATURE = "#![feature(autodiff)]\n"


def manifest(name, more="", edition="2021"):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "{edition}"\n{more}\n'


def right(name, body="x * x.sin()", under=""):
    """A function `name` of one float, with the derivative `d_name`."""
    attribute = f"std::autodiff::autodiff_reverse(d_{name}, Active, Active)"
    attribute = f"cfg_attr({under}, {attribute})" if under else attribute
    return f"#[{attribute}]\npub fn {name}(x: f64) -> f64 {{ {body} }}\n"


def wrong(name, under=""):
    """Enzyme cannot see through the volatile integer, and takes the value for a constant."""
    hidden = "unsafe { core::ptr::read_volatile(&((x * 1e15) as i64)) } as f64 / 1e15"
    return right(name, f"x * ({hidden})", under)


def write(project, folder, contents):
    for name, content in contents.items():
        project.write(f"{folder}/{name}", content)
    return f"{folder}/Cargo.toml"


def states(result):
    return {one["name"]: one["state"] for one in result["derivatives"]}


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}
