//! What the tests in C cannot reach: the header's source, and a panic.

#![allow(non_camel_case_types, dead_code, reason = "the library is only for C, so two of its files are included here")]

#[path = "../src/side.rs"]
mod side;
#[path = "../src/status.rs"]
mod status;

use std::ffi::CStr;
use std::path::Path;

use side::{Side, Words};
use status::{Failure, RINGMILL_ERROR_INTERNAL, RINGMILL_ERROR_USAGE, RINGMILL_OK, guarded, ringmill_last_error};

fn last_error() -> String {
    // SAFETY: It is a C string until another call fails.
    unsafe { CStr::from_ptr(ringmill_last_error()) }.to_str().unwrap().into()
}

#[test]
fn the_header_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let bindings = cbindgen::Builder::new().with_config(config).with_src(folder.join("src/lib.rs")).generate().unwrap();
    let mut current = Vec::new();
    bindings.write(&mut current);
    let path = folder.join("include/ringmill.h");
    if std::env::var_os("RINGMILL_UPDATE_GOLDEN").is_some() {
        std::fs::write(&path, &current).unwrap();
    }
    assert!(
        std::fs::read(&path).unwrap() == current,
        "ringmill.h is out of date: run `RINGMILL_UPDATE_GOLDEN=1 scripts/test-c header`, and review its diff"
    );
}

#[test]
fn a_panic_becomes_an_error_and_its_side_refuses_later_calls() {
    static WORDS: Words = Words { name: "the side", is_lent: "", is_not_lent: "" };
    let side = Side::<u32>::new(7, &WORDS);
    let enter = || side.enter().map(|_| RINGMILL_OK);
    assert_eq!(guarded(enter), RINGMILL_OK);

    assert_eq!(guarded(|| side.enter().map(|turn| panic!("at {}", *turn))), RINGMILL_ERROR_INTERNAL);
    assert!(last_error().contains("panicked (at 7)"), "{}", last_error());
    assert_eq!(guarded(enter), RINGMILL_ERROR_INTERNAL);
    assert_eq!(last_error(), "an earlier call on the side panicked: close the engine");
    assert!(side.check_idle().is_ok());
}

#[test]
fn a_zero_byte_does_not_cut_a_message_short() {
    assert_eq!(guarded(|| Err(Failure::usage("a\0b"))), RINGMILL_ERROR_USAGE);
    assert_eq!(last_error(), "a\\0b");
}
