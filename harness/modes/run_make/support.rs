//! `run_make_support`, as far as tests of autodiff need it (docs/run-make.md).
//!
//! It starts no process. It asks the harness to, which then knows how each one ended: `steps.py`
//! has the other end.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Mutex;
use std::time::Duration;

/// How many steps have been asked for. Holding it makes threads take turns.
static STEPS: Mutex<u32> = Mutex::new(0);

#[derive(Debug)]
struct Step {
    tool: &'static str,
    words: Vec<OsString>,
    /// `NAME=value`, or a name to remove.
    env: Vec<OsString>,
    folder: PathBuf,
    input: Vec<u8>,
    has_run: bool,
}

/// Or a recipe that forgets `.run()` would pass.
impl Drop for Step {
    fn drop(&mut self) {
        let name = self.words.first().filter(|_| self.tool == "program");
        let name = name.map_or(self.tool.into(), |word| word.to_string_lossy());
        assert!(self.has_run || std::thread::panicking(), "{name} was set up, but never run");
    }
}

impl Step {
    fn of(tool: &'static str) -> Self {
        Step { tool, words: vec![], env: vec![], folder: PathBuf::new(), input: vec![], has_run: false }
    }

    #[track_caller]
    fn run(&mut self, expected: &str) -> CompletedProcess {
        self.has_run = true;
        let mut count = STEPS.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        *count += 1;
        let base = Path::new(&env_var_os("RMAKE_STEPS")).join(count.to_string());
        let file = |suffix: &str| base.with_extension(suffix);
        let (caller, folder) = (Location::caller(), cwd().join(&self.folder));
        let line = if caller.file().ends_with("rmake.rs") { caller.line() } else { 0 }.to_string();
        // The test may have changed its own environment.
        let env: Vec<_> = std::env::vars_os().map(|(name, value)| assignment(&name, &value)).collect();
        let fields = [self.tool, expected, &line].map(OsStr::new).into_iter().chain([folder.as_os_str()])
            .chain(env.iter().chain(&self.env).map(OsString::as_os_str))
            .chain([OsStr::new("")])
            .chain(self.words.iter().map(OsString::as_os_str));
        rfs::write(file("stdin"), &self.input);
        rfs::write(file("draft"), fields.map(OsStr::as_bytes).collect::<Vec<_>>().join(&0));
        rfs::rename(file("draft"), file("request"));
        let mut bell = std::io::stdout();
        bell.write_all(&[0]).and_then(|()| bell.flush()).expect("the harness has gone");
        while !file("status").exists() {
            std::thread::sleep(Duration::from_millis(2));
        }
        let status = ExitStatus::from_raw(rfs::read_to_string(file("status")).parse().unwrap());
        if expected == if status.success() { "failure" } else { "success" } {
            panic!("{} was to end in {expected}, and ended with {status}", self.tool);
        }
        CompletedProcess { status, stdout: rfs::read(file("stdout")), stderr: rfs::read(file("stderr")) }
    }
}

fn assignment(name: &OsStr, value: &OsStr) -> OsString {
    [name, value].join(OsStr::new("="))
}

macro_rules! builders {
    ($($name:ident)*) => {$(
        #[derive(Debug)]
        #[must_use]
        pub struct $name(Step);

        impl $name {
            pub fn arg<S: AsRef<OsStr>>(&mut self, word: S) -> &mut Self {
                self.0.words.push(word.as_ref().into());
                self
            }
            pub fn args<V: AsRef<[S]>, S: AsRef<OsStr>>(&mut self, words: V) -> &mut Self {
                self.0.words.extend(words.as_ref().iter().map(OsString::from));
                self
            }
            pub fn env<K: AsRef<OsStr>, V: AsRef<OsStr>>(&mut self, name: K, value: V) -> &mut Self {
                self.0.env.push(assignment(name.as_ref(), value.as_ref()));
                self
            }
            pub fn env_remove<K: AsRef<OsStr>>(&mut self, name: K) -> &mut Self {
                self.0.env.push(name.as_ref().into());
                self
            }
            pub fn current_dir<P: AsRef<Path>>(&mut self, folder: P) -> &mut Self {
                self.0.folder = folder.as_ref().into();
                self
            }
            pub fn stdin_buf<I: AsRef<[u8]>>(&mut self, input: I) -> &mut Self {
                self.0.input = input.as_ref().into();
                self
            }
            #[track_caller]
            pub fn run(&mut self) -> CompletedProcess {
                self.0.run("success")
            }
            #[track_caller]
            pub fn run_fail(&mut self) -> CompletedProcess {
                self.0.run("failure")
            }
            #[track_caller]
            pub fn run_unchecked(&mut self) -> CompletedProcess {
                self.0.run("either")
            }
        }
    )*};
}
builders!(Command Rustc LlvmFilecheck);

/// Methods that add a flag: alone, with text joined to it, or with a path after it.
macro_rules! flags {
    (alone $($method:ident $flag:literal)*) => {$(
        pub fn $method(&mut self) -> &mut Self {
            self.arg($flag)
        }
    )*};
    (joined $($method:ident $flag:literal)*) => {$(
        pub fn $method<S: AsRef<str>>(&mut self, value: S) -> &mut Self {
            self.arg([$flag, value.as_ref()].concat())
        }
    )*};
    (path $($method:ident $($flag:literal)?,)*) => {$(
        pub fn $method<P: AsRef<Path>>(&mut self, path: P) -> &mut Self {
            self$(.arg($flag))?.arg(path.as_ref())
        }
    )*};
}

impl Rustc {
    flags!(alone opt "-O" prefer_dynamic "-Cprefer-dynamic" verbose "--verbose" ui_testing "-Zui-testing");
    flags!(joined
        opt_level "-Copt-level=" emit "--emit=" edition "--edition=" crate_type "--crate-type="
        crate_name "--crate-name=" cfg "--cfg=" lto "-Clto=" linker_plugin_lto "-Clinker-plugin-lto="
        panic "-Cpanic=" debuginfo "-Cdebuginfo=" target "--target=" target_cpu "-Ctarget-cpu="
        metadata "-Cmetadata=" extra_filename "-Cextra-filename=" print "--print="
        error_format "--error-format=" json "--json=" linker "-Clinker=" link_arg "-Clink-arg="
        link_args "-Clink-args=" symbol_mangling_version "-Csymbol-mangling-version="
    );
    flags!(path input, output "-o", out_dir "--out-dir", library_search_path "-L", sysroot "--sysroot",);

    pub fn codegen_units(&mut self, units: usize) -> &mut Self {
        self.arg(format!("-Ccodegen-units={units}"))
    }
    pub fn extern_<P: AsRef<Path>>(&mut self, name: &str, path: P) -> &mut Self {
        self.arg("--extern").arg(assignment(name.as_ref(), path.as_ref().as_os_str()))
    }
}

impl LlvmFilecheck {
    flags!(joined check_prefix "--check-prefix=");
    flags!(path patterns, input_file "--input-file",);
}

pub fn bare_rustc() -> Rustc {
    Rustc(Step::of("rustc"))
}

pub fn rustc() -> Rustc {
    let mut rustc = bare_rustc();
    rustc.library_search_path(cwd());
    rustc
}

pub fn llvm_filecheck() -> LlvmFilecheck {
    LlvmFilecheck(Step::of("FileCheck"))
}

pub fn cmd<S: AsRef<OsStr>>(program: S) -> Command {
    let mut command = Command(Step::of("program"));
    command.arg(program);
    command
}

#[track_caller]
pub fn run(name: &str) -> CompletedProcess {
    run_with_args(name, &[])
}

#[track_caller]
pub fn run_with_args(name: &str, words: &[&str]) -> CompletedProcess {
    cmd(path(name)).args(words).run()
}

#[track_caller]
pub fn run_fail(name: &str) -> CompletedProcess {
    cmd(path(name)).run_fail()
}

#[derive(Debug)]
pub struct CompletedProcess {
    status: ExitStatus,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

macro_rules! streams {
    ($($stream:ident $utf8:ident $lossy:ident $equals:ident $contains:ident $lacks:ident;)*) => {$(
        pub fn $stream(&self) -> Vec<u8> {
            self.$stream.clone()
        }
        #[track_caller]
        pub fn $utf8(&self) -> String {
            String::from_utf8(self.$stream()).expect("the output is not UTF-8")
        }
        pub fn $lossy(&self) -> String {
            String::from_utf8_lossy(&self.$stream).into()
        }
        #[track_caller]
        pub fn $equals<S: AsRef<str>>(&self, expected: S) -> &Self {
            assert_equals(self.$utf8().trim(), expected.as_ref().trim());
            self
        }
        #[track_caller]
        pub fn $contains<S: AsRef<str>>(&self, part: S) -> &Self {
            assert_contains(self.$utf8(), part);
            self
        }
        #[track_caller]
        pub fn $lacks<S: AsRef<str>>(&self, part: S) -> &Self {
            assert_not_contains(self.$utf8(), part);
            self
        }
    )*};
}

impl CompletedProcess {
    streams! {
        stdout stdout_utf8 invalid_stdout_utf8 assert_stdout_equals assert_stdout_contains assert_stdout_not_contains;
        stderr stderr_utf8 invalid_stderr_utf8 assert_stderr_equals assert_stderr_contains assert_stderr_not_contains;
    }

    pub fn status(&self) -> ExitStatus {
        self.status
    }
    #[track_caller]
    pub fn assert_exit_code(&self, code: i32) -> &Self {
        assert!(self.status.code() == Some(code), "expected exit status {code}, and got {}", self.status);
        self
    }
    #[track_caller]
    pub fn assert_not_ice(&self) -> &Self {
        self.assert_stderr_not_contains("the compiler unexpectedly panicked")
    }
}

#[track_caller]
pub fn assert_equals<A: AsRef<str>, E: AsRef<str>>(actual: A, expected: E) {
    let (actual, expected) = (actual.as_ref(), expected.as_ref());
    assert!(actual == expected, "the text is not {expected:?}\n{actual}");
}

#[track_caller]
pub fn assert_contains<T: AsRef<str>, P: AsRef<str>>(text: T, part: P) {
    let (text, part) = (text.as_ref(), part.as_ref());
    assert!(text.contains(part), "the text lacks {part:?}\n{text}");
}

#[track_caller]
pub fn assert_not_contains<T: AsRef<str>, P: AsRef<str>>(text: T, part: P) {
    let (text, part) = (text.as_ref(), part.as_ref());
    assert!(!text.contains(part), "the text holds {part:?}\n{text}");
}

#[track_caller]
pub fn env_var_os(name: &str) -> OsString {
    std::env::var_os(name).unwrap_or_else(|| panic!("{name} is not set"))
}

#[track_caller]
pub fn env_var(name: &str) -> String {
    env_var_os(name).to_string_lossy().into()
}

pub fn cwd() -> PathBuf {
    std::env::current_dir().unwrap()
}

pub fn path<P: AsRef<Path>>(name: P) -> PathBuf {
    cwd().join(name)
}

pub fn target() -> String {
    env_var("TARGET")
}

pub fn rustc_path() -> String {
    env_var("RUSTC")
}

pub fn bin_name(name: &str) -> String {
    name.into()
}

pub fn rust_lib_name(name: &str) -> String {
    format!("lib{name}.rlib")
}

pub fn static_lib_name(name: &str) -> String {
    format!("lib{name}.a")
}

pub fn dynamic_lib_name(name: &str) -> String {
    format!("lib{name}{}", std::env::consts::DLL_SUFFIX)
}

/// `std::fs`, with a panic that names the file in place of each error.
pub mod rfs {
    use std::fs;
    use std::path::Path;

    #[track_caller]
    fn or_panic<T>(verb: &str, path: &Path, result: std::io::Result<T>) -> T {
        match result {
            Ok(value) => value,
            Err(error) => panic!("cannot {verb} {}: {error}", path.display()),
        }
    }

    macro_rules! wrap {
        ($($name:ident($($other:ident: $bound:ty)?) -> $result:ty;)*) => {$(
            #[track_caller]
            pub fn $name(path: impl AsRef<Path> $(, $other: impl AsRef<$bound>)?) -> $result {
                or_panic(stringify!($name), path.as_ref(), fs::$name(&path $(, $other)?))
            }
        )*};
    }
    wrap! {
        read() -> Vec<u8>;
        read_to_string() -> String;
        read_dir() -> fs::ReadDir;
        metadata() -> fs::Metadata;
        write(contents: [u8]) -> ();
        rename(to: Path) -> ();
        create_dir() -> ();
        create_dir_all() -> ();
        remove_file() -> ();
        remove_dir_all() -> ();
    }

    #[track_caller]
    pub fn copy(path: impl AsRef<Path>, to: impl AsRef<Path>) {
        or_panic("copy", path.as_ref(), fs::copy(&path, to));
    }

    #[track_caller]
    pub fn create_file(path: impl AsRef<Path>) {
        write(path, "");
    }
}
