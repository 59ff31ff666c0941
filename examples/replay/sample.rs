//! A made-up match, as the text of a trace: cars circle a bouncing ball, and halfway through one is replaced.

const TICKS: u32 = 300;
const CARS: u32 = 6;

pub fn csv() -> String {
    let mut lines = vec!["tick,op,id,kind,x,y,z,qx,qy,qz,qw".to_owned()];
    for tick in 0..TICKS {
        for id in 0..=CARS {
            let reborn = tick == TICKS / 2 && id == CARS;
            if reborn {
                lines.push(format!("{tick},remove,{id},car,,,,,,,"));
            }
            let op = match () {
                () if tick == 0 || reborn => "add",
                () if (tick + id) % 2 == 0 => "update",
                () => continue,
            };
            let angle = tick as f32 / 40.0 + id as f32;
            let radius = 500.0 * (id + 1) as f32;
            let (x, y) = (radius * angle.cos(), radius * angle.sin());
            let (kind, z) = if id == 0 { ("ball", 93.0 + 900.0 * (3.0 * angle).sin().abs()) } else { ("car", 17.01) };
            let (qz, qw) = (angle / 2.0).sin_cos();
            lines.push(format!("{tick},{op},{id},{kind},{x:.2},{y:.2},{z:.2},0,0,{qz:.4},{qw:.4}"));
        }
    }
    lines.join("\n")
}
