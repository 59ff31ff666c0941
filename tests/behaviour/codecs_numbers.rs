//! Integers and floats.

use crate::codecs::{accepts, bits, count_values, exact, newtypes, noise, puts, refusal, seeded, sent};
use lync::prelude::*;
use proptest::prelude::*;
use std::f32::consts::{FRAC_PI_2, PI, TAU};

const LIMIT: u16 = 100;
const REACH: f32 = 0.3;
const STEP: f32 = 0.1;
type Health = u8;

newtypes! {
    Hp: (int(0..=LIMIT)) Health;
    Tilt: (int(-3..=3)) i64;
    Only: (int(5..=5)) u8;
    Widest: (int(i64::MIN..=i64::MAX)) i64;
    Far: (int(-5_000_000_000..=1 << 40)) i128;
    Top: (int(i128::MAX - 3..=i128::MAX)) u128;
    HeldHp: (int(10..=20), clamp) u128;
    Var8: (varint) u8;
    VarSigned8: (varint) i8;
    Var64: (varint) u64;
    VarSigned64: (varint) i64;
    Var128: (varint) u128;
    VarSigned128: (varint) i128;
    VarSize: (varint) isize;
    Half: (half) f32;
    HalfWide: (half) f64;
    HeldHalf: (half, clamp) f32;
    Coordinate: (quant(-512.0..=512.0, step = 0.1)) f32;
    Ragged: (quant(-0.27..=1.03, step = 0.1)) f32;
    Above: (quant(0.07..=0.93, step = 0.1)) f64;
    Below: (quant(-90..=-10, step = 7)) f32;
    Narrow: (quant(0.01..=0.02, step = 1.0)) f32;
    Named: (quant(-REACH..=REACH, step = STEP)) f32;
    Finest: (quant(-8192.0..=8192.0, step = 0.001)) f32;
    Clock: (quant(0.0..=1e9, step = 1e-5)) f64;
    Held: (quant(-1.0..=1.0, step = 0.25), clamp) f32;
    Heading: (angle(step = 0.01)) f32;
    ByteAngle: (angle(step = TAU / 256.0)) f32;
    FineAngle: (angle(step = 1e-6)) f32;
    WideAngle: (angle(step = 1e-8)) f64;
}

#[test]
fn a_range_takes_the_fewest_bits_and_has_no_other_codes() {
    assert_eq!([Hp::MAX_BITS, Tilt::MAX_BITS, Only::MAX_BITS, Widest::MAX_BITS, Far::MAX_BITS], [7, 3, 0, 64, 41]);
    assert_eq!([count_values::<Hp>(), count_values::<Tilt>(), count_values::<Only>()], [101, 7, 1]);
}

#[test]
fn an_integer_outside_its_range_is_refused_with_the_value_and_the_range() {
    assert_eq!(refusal(Hp(101)), "101 is outside 0..=100");
    assert_eq!(refusal(Tilt(i64::MIN)), "-9223372036854775808 is outside -3..=3");
    exact(Top(i128::MAX as u128));
    assert!(refusal(Top(u128::MAX)).starts_with(&u128::MAX.to_string()));
}

#[test]
fn only_clamp_saturates() {
    assert_eq!([0, 15, 21, u128::MAX].map(|hp| sent(&HeldHp(hp)).0), [10, 15, 20, 20]);
    assert_eq!([-7.0, 0.5, f32::MAX].map(|value| sent(&Held(value)).0), [-1.0, 0.5, 1.0]);
    assert_eq!([-1e9, 1e9].map(|value| sent(&HeldHalf(value)).0), [-65504.0, 65504.0]);
    assert_eq!(refusal(Half(65505.0)), "65505.0 is outside -65504.0..=65504.0");
    assert_eq!(refusal(Coordinate(512.0f32.next_up())), "512.00006 is outside -512.0..=512.0");
}

#[test]
fn a_varint_is_short_for_small_magnitudes_and_has_one_code_for_each() {
    assert_eq!([0, 127, 128, u64::MAX].map(|value| bits(&Var64(value))), [8, 8, 16, 73]);
    assert_eq!([-64, 63, -65, i64::MIN].map(|value| bits(&VarSigned64(value))), [8, 8, 16, 73]);
    (0..=u8::MAX).for_each(|value| exact((Var8(value), VarSigned8(value as i8))));
    assert!(lync::decode::<Var64>(&[0x81, 0x00]).is_err());
    assert!(lync::decode::<Var64>(&[0xff; 11]).is_err());
}

#[test]
fn zero_and_each_end_of_every_numeric_codec_come_back_exactly() {
    macro_rules! each {
        ($($wrap:expr => [$($value:expr),*];)*) => { $($(exact($wrap($value));)*)* };
    }
    each! {
        std::convert::identity => [0u8, u8::MAX, i8::MIN, i16::MAX, u32::MAX, i64::MIN, usize::MAX, isize::MIN];
        std::convert::identity => [u128::MAX, i128::MIN, i128::MAX, 0.0f32, f32::MIN, f64::MAX];
        Hp => [0, 100];
        Tilt => [-3, 0, 3];
        Widest => [i64::MIN, 0, i64::MAX];
        Far => [-5_000_000_000, 0, 1 << 40];
        Var128 => [0, u128::MAX];
        VarSigned128 => [i128::MIN, 0, i128::MAX];
        Half => [-65504.0, 0.0, 65504.0];
        HalfWide => [-65504.0, 0.0, 65504.0];
        Coordinate => [-512.0, 0.0, 512.0];
        Ragged => [-0.27, 0.0, 1.03];
        Above => [0.07, 0.93];
        Below => [-90.0, -10.0];
        Narrow => [0.01, 0.02];
        Named => [-REACH, 0.0, REACH];
        Finest => [-8192.0, 0.0, 8192.0];
        Clock => [0.0, 1e9];
        Heading => [-PI, -FRAC_PI_2, 0.0, FRAC_PI_2];
    }
}

#[test]
fn no_float_codec_lets_nan_or_infinity_through() {
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let wide = f64::from(bad);
        let errors = [
            refusal(bad),
            refusal(wide),
            refusal(Half(bad)),
            refusal(HalfWide(wide)),
            refusal(HeldHalf(bad)),
            refusal(Coordinate(bad)),
            refusal(Clock(wide)),
            refusal(Held(bad)),
            refusal(Heading(bad)),
        ];
        assert!(errors.iter().all(|error| error.starts_with(&bad.to_string())), "{errors:?}");
        assert!(lync::decode::<f32>(&bad.to_le_bytes()).is_err());
        assert!(lync::decode::<f64>(&wide.to_le_bytes()).is_err());
    }
    // The codes with every exponent bit set are the infinities and NaNs.
    assert_eq!(count_values::<Half>(), (1 << 16) - (1 << 11));
}

#[test]
fn quant_has_a_code_for_each_multiple_of_its_step_and_each_bound() {
    assert_eq!((Coordinate::MAX_BITS, count_values::<Coordinate>()), (14, 10_241));
    assert_eq!([count_values::<Named>(), count_values::<Above>(), count_values::<Narrow>()], [7, 11, 2]);
    let values: Vec<f32> = (0..16).filter_map(|code| lync::decode(&[code]).ok()).map(|Ragged(value)| value).collect();
    assert_eq!(values, [-0.27, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.03]);
}

#[test]
fn an_angle_wraps_round() {
    assert_eq!((Heading::MAX_BITS, ByteAngle::MAX_BITS, count_values::<Heading>()), (10, 8, 1024));
    assert_eq!(puts(&Heading(1.0)), puts(&Heading(1.0 - 3.0 * TAU)));
    assert_eq!(sent(&Heading(PI)), Heading(-PI));
    assert!(sent(&Heading(f32::MAX)).0.abs() <= PI);
}

#[test]
fn neighbouring_values_have_neighbouring_codes() {
    assert_eq!(puts(&-1i16)[0].0 + 1, puts(&0i16)[0].0);
    assert_eq!(puts(&Coordinate(-0.1))[0].0 + 1, puts(&Coordinate(0.0))[0].0);
    assert_eq!(puts(&Heading(-0.006))[0].0 + 1, puts(&Heading(0.0))[0].0);
}

/// Whether `got` is within half a step of `given`, but for the rounding of `got` to an `f32`.
fn is_near(given: f32, got: f32, step: f64) -> bool {
    (f64::from(given) - f64::from(got)).abs() <= step / 2.0 + f64::from(got.abs() * f32::EPSILON)
}

fn turn_between(a: f64, b: f64) -> f64 {
    (a - b).sin().atan2((a - b).cos()).abs()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn integers_and_plain_floats_are_exact(wide: i128, shift in 0..128, float in -1e30..1e30f64, hp in 0..=100u8) {
        let value = wide >> shift;
        exact((value, value as u128, value as i64, value as u32, value as i16, value as u8, value as isize));
        exact((VarSigned128(value), Var128(value as u128), VarSigned64(value as i64), Var64(value as u64)));
        exact((VarSize(value as isize), Widest(value as i64), Hp(hp), ClientId::from_raw(value as u64)));
        exact((float, float as f32));
    }

    #[test]
    fn quant_is_within_half_a_step(part in 0.0..=1.0f32) {
        let between = |min: f32, max: f32| (min + (max - min) * part).clamp(min, max);
        macro_rules! check {
            ($($name:ident($min:expr, $max:expr, $step:expr)),*) => {$(
                let given = between($min, $max);
                prop_assert!(is_near(given, sent(&$name(given)).0, $step), "{} at {given}", stringify!($name));
            )*};
        }
        check!(Coordinate(-512.0, 512.0, 0.1), Ragged(-0.27, 1.03, 0.1), Below(-90.0, -10.0, 7.0));
        check!(Narrow(0.01, 0.02, 0.01), Named(-REACH, REACH, 0.1), Finest(-8192.0, 8192.0, 0.001));
        let (time, above) = (f64::from(part) * 1e9, 0.07 + f64::from(part) * 0.85);
        prop_assert!((sent(&Clock(time)).0 - time).abs() <= 0.52e-5);
        prop_assert!((sent(&Above(above)).0 - above).abs() <= 0.05 + 1e-15);
    }

    #[test]
    fn half_keeps_eleven_significant_bits(value in -65504.0..=65504.0f32, shrink in 0..30) {
        let value = value / (1 << shrink) as f32;
        prop_assert!((sent(&Half(value)).0 - value).abs() <= (value.abs() / 2048.0).max(3e-8));
    }

    #[test]
    fn an_angle_is_within_half_a_step(radians in prop_oneof![-7.0..7.0f64, -3e6..3e6f64]) {
        let narrow = radians as f32;
        prop_assert!(turn_between(sent(&Heading(narrow)).0.into(), narrow.into()) <= 0.005);
        prop_assert!(turn_between(sent(&FineAngle(narrow)).0.into(), narrow.into()) <= 0.5e-6);
        prop_assert!(turn_between(sent(&WideAngle(radians)).0, radians) <= 0.5e-8);
    }

    #[test]
    fn no_number_has_two_codes(bytes in noise()) {
        accepts::<(Var8, VarSigned8, Var64, VarSigned64, Var128)>(&bytes);
        accepts::<(Finest, FineAngle)>(&bytes);
        accepts::<(Clock, WideAngle, HalfWide, f32, f64)>(&bytes);
    }
}
