use lync::prelude::*;

const MAX_HP: u16 = 300;
type Hp = u8;

#[derive(Codec)]
struct Fighter {
    #[lync(int(0..=MAX_HP))]
    hp: Hp,
    #[lync(int(-1..=9))]
    slot: Option<u32>,
    #[lync(int(9..=0))]
    level: u8,
    #[lync(int(0..=1.5))]
    mana: u8,
}

fn main() {}
