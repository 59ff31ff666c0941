//! Rooms with no lobby at all.

use crate::network::{Machine, Network};

pub fn a_code_alone_finds_its_room_among_those_on_the_network() {
    let lan = Network::public();
    let [one, two, three] = [2, 3, 4].map(|number| lan.machine(number));
    let mut hosts = [one.host("lan", "a"), one.host("lan", "b"), two.host("lan", "c")];
    assert_eq!(three.player("lan").ask("browse"), "a b c");
    assert_eq!(one.player("lan").ask("browse"), "a b c", "a room on the same machine is listed once");

    assert_eq!(three.guest("lan", &hosts[1].1).ask("echo 100000"), "direct");
    assert_eq!(hosts.each_mut().map(|(host, _)| host.ask("events")), ["", "joined", ""]);
    assert!(three.player("lan").ask("join 0000-0000").starts_with("no room has the code 0000-0000"));

    let offline = Machine::alone();
    let (_host, code) = offline.host("lan", "d");
    offline.guest("lan", &code);
}

pub fn a_host_does_not_answer_from_beyond_its_network() {
    let lan = Network::public();
    let [near, far] = [2, 3].map(|number| lan.machine(number));
    let _host = near.host("lan", "a");
    assert_eq!(far.player("lan").ask("browse"), "a");
    // The same wire and broadcast address, but a source that the host would reach through its router.
    far.shell("ip address flush dev wan; ip address add 192.168.9.2/24 broadcast 198.51.100.255 dev wan");
    far.shell("ip route add default dev wan");
    lan.router.shell("ip route add 192.168.9.0/24 dev lan");
    near.filter("input", "ip saddr 192.168.9.2 counter");
    near.filter("output", "ip daddr 192.168.9.2 counter");
    assert_eq!(far.player("lan").ask("browse"), "");
    assert!(!near.shell("nft list chain inet filter input").contains("packets 0 "), "the probes did arrive");
    assert!(near.shell("nft list chain inet filter output").contains("packets 0 "));
}

pub fn a_player_whose_firewall_stops_its_packets_is_told_so() {
    let lan = Network::public();
    let [near, walled] = [2, 3].map(|number| lan.machine(number));
    let (_host, code) = near.host("lan", "a");
    walled.filter("output", "oifname wan drop");
    for request in ["browse".into(), format!("join {code}")] {
        let answer = walled.player("lan").ask(&request);
        assert!(answer.contains("will not send to 198.51.100.255: Operation not permitted"), "{answer}");
    }
}
