use lync::rooms::{Code, CodeError};
use proptest::prelude::*;

fn read(text: &str) -> Result<String, CodeError> {
    text.parse::<Code>().map(|code| code.to_string())
}

#[test]
fn a_code_reads_the_same_however_it_is_typed_or_pasted() {
    let forms = [
        "k7qm-2xhd",
        "K7QM2XHD",
        "  K7QM 2XHD\r\n",
        "K 7 Q M\t2 X H D",
        "K7QM\u{2013}2XHD",
        "K7QM \u{2014} 2XHD.",
        "K7QM_2XHD!",
        "\u{201c}K7QM-2XHD\u{201d}",
        "\u{ab}\u{a0}K7QM-2XHD\u{a0}\u{bb}",
        "`K7QM-2XHD`",
        "**K7QM-2XHD**",
        "\u{feff}\u{200e}K7QM\u{200b}\u{ad}2XHD",
        "ｋ７ｑｍー２ｘｈｄ",
        "K7QM-2×HD",
        "Code: K7QM-2XHD",
        "コード：ｋ７ｑｍ　２ｘｈｄ",
        "ROOM_CODE=\"k7qm2xhd\"\\n",
        "[21:03] ada: well-done all, rematch in K7QM-2XHD at 9?",
        "join k7qm-2xhd tomorrow",
        "password is k7qm2xhd, everyone",
        "https://game.invalid/join/K7QM-2XHD",
        "K7QM-2XHD (again: K7QM-2XHD)",
        "\u{41a}7Q\u{43c}-Z\u{425}\u{397}D",
    ];
    for form in forms {
        assert_eq!(read(form).as_deref(), Ok("K7QM-2XHD"), "{form:?}");
    }
}

#[test]
fn a_look_alike_stands_for_its_symbol() {
    assert_eq!(read("OIlZ-SGBU").as_deref(), Ok("0112-568V"));
    assert_eq!(read("oiLz-sgbu").as_deref(), Ok("0112-568V"));
}

#[test]
fn a_text_that_is_no_code_is_told_why() {
    assert_eq!(read(""), Err(CodeError::Length(0)));
    assert_eq!(read("K7QM-2XH"), Err(CodeError::Length(7)));
    assert_eq!(read("K7QM-2XHD-4444"), Err(CodeError::Length(12)));
    assert_eq!(read("K7QM-2XHD or 4444-CCCC"), Err(CodeError::Several));
    assert_eq!(read("K7QM-2XH\u{416}"), Err(CodeError::Character('\u{416}')));
    assert_eq!(read(&" ".repeat(2000)), Err(CodeError::TooLong));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(9), ..Default::default() })]

    #[test]
    fn any_eight_letters_and_digits_are_a_code_that_prints_as_itself(text in "[a-zA-Z0-9]{8}") {
        let code: Code = text.parse().unwrap();
        prop_assert_eq!(code.to_string().parse(), Ok(code));
    }

    #[test]
    fn no_error_repeats_a_control_character(text in "(?s).{0,12}") {
        prop_assert!(!read(&text).unwrap_or_else(|error| error.to_string()).contains(char::is_control));
    }
}
