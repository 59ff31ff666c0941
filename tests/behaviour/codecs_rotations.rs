//! Directions, rotations, and the vectors of maths libraries.

use crate::codecs::{accepts, count_values, exact, newtypes, noise, puts, refusal, seeded, sent};
use glam::{DQuat, DVec3, Quat, Vec3, Vec4};
use lync::prelude::*;
use proptest::prelude::*;
use std::f32::consts::FRAC_1_SQRT_2;

newtypes! {
    Unit4: (unit(bits = 4)) [f32; 3];
    Unit11: (unit(bits = 11)) [f32; 3];
    Unit16: (unit(bits = 16)) [f32; 3];
    Unit40: (unit(bits = 40)) [f32; 3];
    Quat3: (quat(bits = 3)) [f32; 4];
    Quat5: (quat(bits = 5)) [f32; 4];
    Quat9: (quat(bits = 9)) [f32; 4];
    Quat14: (quat(bits = 14)) [f32; 4];
    Quat20: (quat(bits = 20)) [f32; 4];
    Bones: (quat(bits = 9)) Option<[[f32; 4]; 2]>;
    GlamRotation: (quat(bits = 9)) Quat;
    MintRotation: (quat(bits = 9)) mint::Quaternion<f32>;
    GlamDirection: (unit(bits = 16)) Option<Vec3>;
    Place: (axes(quant(-8.0..=8.0, step = 0.5), half, _)) [f32; 3];
    GlamPlace: (axes(quant(-8.0..=8.0, step = 0.5), half, _)) Vec3;
    MintPlace: (axes(quant(-8.0..=8.0, step = 0.5), half, _)) mint::Point3<f32>;
    Cell: (int(-4..=3)) glam::IVec2;
}

/// Components that are often zero, equal or nearly equal, which is where a choice has to be made.
fn awkward<const N: usize>() -> impl Strategy<Value = [f32; N]> {
    let near_one = (0.0..1.0f32, 1..8).prop_map(|(part, digits)| 1.0 - part / 10f32.powi(digits));
    let part = (prop_oneof![0.0..1.0f32, Just(0.0), Just(1.0), near_one], any::<bool>());
    let signed = part.prop_map(|(size, negative)| if negative { -size } else { size });
    prop::array::uniform(signed).prop_filter_map("no length", |parts: [f32; N]| {
        let length = parts.iter().map(|part| part * part).sum::<f32>().sqrt();
        (length > 0.01).then(|| parts.map(|part| part / length))
    })
}

fn degrees_between(a: [f32; 3], b: [f32; 3]) -> f64 {
    let [a, b] = [a, b].map(|vector| DVec3::from(vector.map(f64::from)));
    a.cross(b).length().atan2(a.dot(b)).to_degrees()
}

/// The angle of the turn from one rotation to the other, in radians.
fn turn_between(a: [f32; 4], b: [f32; 4]) -> f64 {
    let [a, b] = [a, b].map(|rotation| DQuat::from_array(rotation.map(f64::from)).normalize());
    2.0 * (a * b.conjugate()).xyz().length().asin()
}

#[test]
fn the_identity_and_the_axes_come_back_exactly() {
    let identity = [0.0, 0.0, 0.0, 1.0];
    exact((Quat3(identity), Quat9(identity), Quat20(identity), Bones(Some([identity; 2]))));
    exact((GlamRotation(Quat::IDENTITY), MintRotation(identity.into())));
    for axis in [Vec3::X, Vec3::Y, Vec3::Z, Vec3::NEG_X, Vec3::NEG_Y, Vec3::NEG_Z] {
        exact((Unit4(axis.into()), Unit11(axis.into()), Unit40(axis.into()), GlamDirection(Some(axis))));
    }
}

#[test]
fn a_quarter_turn_is_exact_whichever_component_rounding_made_larger() {
    let (low, high) = (FRAC_1_SQRT_2, FRAC_1_SQRT_2.next_up());
    for rotation in [[0.0, low, 0.0, low], [0.0, low, 0.0, high], [0.0, high, 0.0, low], [0.0, -low, 0.0, -high]] {
        assert_eq!(sent(&Quat9(rotation)).0, [0.0, low, 0.0, low]);
    }
}

#[test]
fn sizes_are_as_the_attribute_says() {
    assert_eq!([Unit11::MAX_BITS, Unit16::MAX_BITS, Quat9::MAX_BITS], [11, 16, 2 + 3 * 9]);
}

#[test]
fn every_code_is_refused_or_is_the_only_one_of_its_value() {
    // A square of 3 by 3, or 63 by 31, in which the two halves of each edge are one.
    assert_eq!([count_values::<Unit4>(), count_values::<Unit11>()], [6, 63 * 31 - (63 + 31 - 3)]);
    assert!(count_values::<Quat3>() > 500 && count_values::<Quat5>() > 50_000);
}

#[test]
fn what_is_not_of_unit_length_is_refused() {
    assert_eq!(refusal(Unit16([0.0, 2.0, 0.0])), "[0.0, 2.0, 0.0] has length 2, and must have length 1");
    for bad in [0.0, 0.99, f32::NAN, f32::INFINITY] {
        assert!(refusal(Unit16([bad, 0.0, 0.0])).contains("must have length 1"));
        assert!(refusal(Quat9([0.0, 0.0, 0.0, bad])).contains("must have length 1"));
        assert!(refusal(GlamRotation(Quat::from_xyzw(bad, 0.0, 0.0, 0.0))).contains("must have length 1"));
    }
}

#[test]
fn a_maths_library_sends_what_the_array_does() {
    let place = [1.5, -2.0, 0.1];
    exact((GlamPlace(place.into()), MintPlace(place.into()), Cell(glam::ivec2(-4, 3)), Vec4::ONE, DVec3::X));
    assert_eq!(puts(&GlamPlace(place.into())), puts(&Place(place)));
    assert_eq!(puts(&MintPlace(place.into())), puts(&Place(place)));
    assert_eq!(refusal(GlamPlace(Vec3::new(0.0, 0.0, f32::NAN))), "`[2]`: NaN is not a finite number");
    let rotation = Quat::from_rotation_x(0.3).to_array();
    assert_eq!(puts(&GlamRotation(Quat::from_array(rotation))), puts(&Quat9(rotation)));
    assert_eq!(puts(&MintRotation(rotation.into())), puts(&Quat9(rotation)));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    #[test]
    fn a_direction_stays_close(direction in awkward::<3>()) {
        prop_assert!(degrees_between(direction, sent(&Unit16(direction)).0) < 1.0);
        prop_assert!(degrees_between(direction, sent(&Unit11(direction)).0) < 7.0);
        prop_assert!(degrees_between(direction, sent(&Unit40(direction)).0) < 0.0003);
    }

    #[test]
    fn a_rotation_stays_close(rotation in awkward::<4>(), scale in 0.996..1.004f32) {
        let given = rotation.map(|part| part * scale);
        let sent = [
            (3, sent(&Quat3(given)).0),
            (9, sent(&Quat9(given)).0),
            (14, sent(&Quat14(given)).0),
            (20, sent(&Quat20(given)).0),
        ];
        for (bits, got) in sent {
            let step = f64::from(FRAC_1_SQRT_2) / f64::from((1 << (bits - 1)) - 1);
            prop_assert!(turn_between(rotation, got) < 5.0 * step, "{bits} bits gave {got:?}");
            prop_assert!(Vec4::from(got).is_normalized());
        }
    }

    #[test]
    fn values_rounded_to_four_decimals_are_accepted(direction in awkward::<3>(), rotation in awkward::<4>()) {
        let round = |part: f32| (part * 1e4).round() / 1e4;
        sent(&(Unit16(direction.map(round)), Quat9(rotation.map(round))));
    }

    #[test]
    fn no_fine_direction_or_rotation_has_two_codes(bytes in noise()) {
        accepts::<Unit40>(&bytes);
        accepts::<Quat14>(&bytes);
        accepts::<Quat20>(&bytes);
    }
}
