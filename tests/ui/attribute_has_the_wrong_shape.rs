use lync::prelude::*;

#[derive(Codec)]
struct Fighter {
    #[lync(int(0..100))]
    hp: u8,
    #[lync(len(20))]
    name: String,
    #[lync(len = 20)]
    title: String,
    #[lync(quant(0.0..=1.0))]
    speed: f32,
    #[lync(quant(0.0..=1.0, 0.1))]
    size: f32,
    #[lync(quat(9))]
    rotation: [f32; 4],
    #[lync(with = "seconds")]
    wait: std::time::Duration,
    #[lync(serde)]
    address: std::net::Ipv4Addr,
}

fn main() {}
