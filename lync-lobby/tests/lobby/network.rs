//! Machines, switches and NATs, each a network namespace. None has a link to the real network.

use crate::process::{Process, run};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tempfile::TempDir;

pub struct Machine {
    name: String,
    folder: TempDir,
    pub ip: String,
}

impl Machine {
    /// A machine with nothing but loopback.
    pub fn alone() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("lync-{}-{}", std::process::id(), COUNT.fetch_add(1, Relaxed));
        run(Command::new("ip").args(["netns", "add", &name]));
        let machine = Self { name, folder: TempDir::new().unwrap(), ip: "127.0.0.1".into() };
        machine.shell("ip link set lo up");
        machine
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &self.name, program]).current_dir(&self.folder);
        command
    }

    pub fn shell(&self, script: &str) -> String {
        run(self.command("sh").args(["-ec", script]))
    }

    /// Adds firewall rules at a hook.
    pub fn filter(&self, hook: &str, rules: &str) {
        let table =
            format!("table inet filter {{\nchain {hook} {{\ntype filter hook {hook} priority 0\n{rules}\n}}\n}}");
        run(self.command("nft").arg(table));
    }

    /// Makes this the router of `prefix.0/24`, at `prefix.1`.
    pub fn route(self, prefix: &str) -> Network {
        self.shell(&format!(
            "ip link add name lan type bridge; ip address add {prefix}.1/24 broadcast + dev lan; ip link set lan up
             echo 1 > /proc/sys/net/ipv4/ip_forward"
        ));
        Network { router: self, prefix: prefix.into() }
    }

    /// The bytes that have come in from its network.
    pub fn received(&self) -> u64 {
        self.shell("cat /sys/class/net/wan/statistics/rx_bytes").trim().parse().unwrap()
    }

    pub fn lobby_command(&self, flags: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_lync-lobby"));
        command.args(flags.split_whitespace()).env("RUST_LOG", "lync_lobby=warn");
        command
    }

    /// Starts a lobby, and gives its ticket.
    pub fn lobby(&self, flags: &str) -> (Process, String) {
        let lobby = Process::start(&mut self.lobby_command(flags));
        let ticket = lobby.line();
        (lobby, ticket)
    }

    pub fn player(&self, directory: &str) -> Process {
        self.play("--player", directory)
    }

    /// Runs this program again, in another role.
    pub fn play(&self, role: &str, argument: &str) -> Process {
        Process::start(self.command(std::env::current_exe().unwrap().to_str().unwrap()).args([role, argument]))
    }

    /// Starts a player who hosts a public room, and gives its code.
    pub fn host(&self, directory: &str, title: &str) -> (Process, String) {
        let mut host = self.player(directory);
        let code = host.ask(&format!("host {title}"));
        assert_eq!(code.len(), 9, "{code}");
        (host, code)
    }

    #[track_caller]
    pub fn guest(&self, directory: &str, code: &str) -> Process {
        let mut guest = self.player(directory);
        assert_eq!(guest.ask(&format!("join {code}")), "playing");
        guest
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        _ = Command::new("ip").args(["netns", "delete", &self.name]).status();
    }
}

pub enum Nat {
    /// Keeps a socket's port for every destination, and lets in only replies, as most home routers do.
    Ordinary,
    /// Draws a new port for each destination, which defeats hole punching.
    Strict,
}

pub struct Network {
    pub router: Machine,
    prefix: String,
}

impl Network {
    /// Stands in for the internet. Its router counts what is sent to any address beyond it.
    pub fn public() -> Self {
        let network = Machine::alone().route("198.51.100");
        let beyond = "ip daddr != { 198.51.100.0/24, 192.168.0.0/16, 127.0.0.0/8, 224.0.0.22 } counter drop";
        network.router.filter("prerouting", beyond);
        network
    }

    pub fn packets_sent_beyond(&self) -> u64 {
        let rules = self.router.shell("nft list ruleset");
        rules.split_once("packets ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
    }

    pub fn machine(&self, number: u8) -> Machine {
        let (mut machine, prefix) = (Machine::alone(), &self.prefix);
        machine.ip = format!("{prefix}.{number}");
        let Machine { name, ip, .. } = &machine;
        self.router.shell(&format!(
            "ip link add name port{number} type veth peer name wan netns {name}; ip link set port{number} master lan up"
        ));
        machine.shell(&format!(
            "ip address add {ip}/24 broadcast + dev wan; ip link set wan up; ip route add default via {prefix}.1"
        ));
        machine
    }

    /// A private network behind a NAT, and a machine in it.
    pub fn home(&self, number: u8, nat: Nat) -> (Network, Machine) {
        let home = self.machine(number).route(&format!("192.168.{number}"));
        let ports = if matches!(nat, Nat::Strict) { "fully-random" } else { "" };
        let chain = format!("type nat hook postrouting priority 100\noifname wan masquerade {ports}");
        run(home.router.command("nft").arg(format!("table ip nat {{\nchain out {{\n{chain}\n}}\n}}")));
        home.router.filter("input", "iifname wan drop");
        let machine = home.machine(2);
        (home, machine)
    }
}
