//! `-o tcp://`, all on loopback.

use std::io::Read;
use std::net::TcpListener;

use super::Workdir;
use super::live::{Live, eventually};

const RUN: &str = "run --backend cpu p.toml";

fn receiver() -> (TcpListener, String) {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    let address = format!("tcp://{}", socket.local_addr().unwrap());
    (socket, address)
}

fn accept(socket: &TcpListener) -> std::net::TcpStream {
    let (stream, _) = eventually("a connection", || socket.accept().ok());
    stream.set_nonblocking(false).unwrap();
    stream
}

#[test]
fn a_receiver_gets_what_a_pipe_would() {
    let workdir = Workdir::new();
    workdir.write("in.csv", "n\n1\n2\n").write("in.f32", vec![0; 8 << 20]);
    let rows = "[input]\nfields = { n = 'i32' }";
    for (pipeline, options) in [
        (rows, "-i in.csv"),
        (rows, "-i in.csv --output-format parquet"),
        ("", "-i in.f32"),
        ("", "-i in.f32 --output-format npy"),
    ] {
        let piped = workdir.write("p.toml", pipeline).command(&format!("{RUN} {options}")).output().unwrap().stdout;
        let (socket, address) = receiver();
        let mut live = Live::start(&workdir, &format!("{RUN} {options} -o {address}"));
        let mut received = Vec::new();
        accept(&socket).read_to_end(&mut received).unwrap();
        live.ends(0, &[]);
        assert!(!piped.is_empty() && received == piped, "{options}");
    }
    workdir.fails(&format!("{RUN} -o tcp://localhost"), 2, &["no port"]);
}

#[test]
fn a_receiver_that_takes_nothing_holds_the_run_up_until_ctrl_c_and_one_that_leaves_is_an_error() {
    let workdir = Workdir::new();
    // It takes no room on the disk, and is far more than sockets hold.
    std::fs::File::create(workdir.write("p.toml", "").path("in.u8")).unwrap().set_len(1 << 30).unwrap();
    let (socket, address) = receiver();
    let run = format!("{RUN} -i in.u8 -o {address} --batch 100000000");
    let mut live = Live::start(&workdir, &run);
    let mut stream = accept(&socket);
    stream.read_exact(&mut [0]).unwrap();
    live.signal("INT");
    live.ends(1, &["interrupted while the receiver was taking no more"]);

    let mut live = Live::start(&workdir, &run);
    accept(&socket).read_exact(&mut [0]).unwrap();
    live.ends(1, &["the receiver went away"]);
}
