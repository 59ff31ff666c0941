//! The quantising that a careful user of a peer would write, to the precision that Lync's schema declares.

use std::f32::consts::SQRT_2;

/// A fighter's position in tenths. Each axis fits a sign and 13 bits.
pub fn pack_pos(pos: [f32; 3]) -> [i16; 3] {
    pos.map(|axis| (axis * 10.0).round() as i16)
}

/// The inverse of [`pack_pos`].
pub fn unpack_pos(tenths: [i16; 3]) -> [f32; 3] {
    tenths.map(|axis| f32::from(axis) / 10.0)
}

/// A body's position in 14, 14 and 12 bits.
pub fn pack_place([x, y, z]: [f32; 3]) -> [u8; 5] {
    let [x, y, z] = [x + 8000.0, y + 8000.0, z + 256.0].map(|axis| axis.round() as u64);
    let [a, b, c, d, e, ..] = (x | y << 14 | z << 28).to_le_bytes();
    [a, b, c, d, e]
}

/// The inverse of [`pack_place`].
pub fn unpack_place([a, b, c, d, e]: [u8; 5]) -> [f32; 3] {
    let bits = u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]);
    let axis = |shift: u32| (bits >> shift & 0x3fff) as f32;
    [axis(0) - 8000.0, axis(14) - 8000.0, axis(28) - 256.0]
}

/// A rotation as the index of its largest component, and the other three in ten bits each.
pub fn pack_rot(rot: [f32; 4]) -> [u8; 4] {
    let largest = (1..4).fold(0, |best, i| if rot[i].abs() > rot[best].abs() { i } else { best });
    let steps = |i: usize| ((rot[i] * rot[largest].signum() * SQRT_2 + 1.0) * 511.0).round() as u32;
    (0..4).filter(|&i| i != largest).fold(largest as u32, |bits, i| bits << 10 | steps(i)).to_le_bytes()
}

/// The inverse of [`pack_rot`].
pub fn unpack_rot(bytes: [u8; 4]) -> [f32; 4] {
    let bits = u32::from_le_bytes(bytes);
    let [a, b, c] = [20, 10, 0].map(|shift| ((bits >> shift & 0x3ff) as f32 / 511.0 - 1.0) / SQRT_2);
    let mut rot = [a, b, c, (1.0 - a * a - b * b - c * c).max(0.0).sqrt()];
    rot[(bits >> 30) as usize..].rotate_right(1);
    rot
}
