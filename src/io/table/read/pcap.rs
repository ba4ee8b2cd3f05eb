//! Packet captures, in pcap or pcapng.

use std::time::Instant;

use pcap_parser::nom::{self, IResult};
use pcap_parser::{Block, Linktype, PcapError, PcapHeader};

use super::buffer::Buffer;
use super::cell::Cell;
use super::gather::Gather;
use super::packet::{Packet, slicer};
use super::records::{Records, Step};
use super::{ReadOptions, names};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::limits::files::{MAX_INTERFACES, MAX_ROW_BYTES};
use crate::io::table::NANOS_PER_SECOND;
use crate::io::table::format::PCAPNG_MAGIC;
use crate::table::{Type, Value};

type Getter = for<'a> fn(&'a Capture) -> Cell<'a>;

fn text(text: &str) -> Cell<'_> {
    Cell::Typed(if text.is_empty() { Value::Null } else { Value::String(text) })
}

fn number(number: Option<impl Into<i32>>) -> Cell<'static> {
    Cell::Typed(number.map_or(Value::Null, |number| Value::I32(number.into())))
}

const FIELDS: [(&str, Type, Getter); 8] = [
    ("ts", Type::Timestamp, |capture| capture.frame.time.map_or(Cell::NULL, Cell::Time)),
    ("src", Type::String, |capture| text(&capture.packet.source)),
    ("dst", Type::String, |capture| text(&capture.packet.destination)),
    ("protocol", Type::String, |capture| text(&capture.packet.protocol)),
    ("src_port", Type::I32, |capture| number(capture.packet.ports.map(|ports| ports[0]))),
    ("dst_port", Type::I32, |capture| number(capture.packet.ports.map(|ports| ports[1]))),
    ("length", Type::I32, |capture| {
        let length = capture.frame.length;
        i32::try_from(length).map_or(Cell::Decimal(length.into(), 0), |length| number(Some(length)))
    }),
    ("payload", Type::Bytes, |capture| {
        Cell::Typed(Value::Bytes(&capture.buffer.taken()[capture.frame.at..][capture.packet.payload.clone()]))
    }),
];

/// The packet block of pcapng's first drafts.
const OBSOLETE_PACKET_BLOCK: u32 = 2;

#[derive(Clone, Copy)]
struct Interface {
    link: Linktype,
    ticks_per_second: i128,
    offset_seconds: i64,
    /// The most that is captured of a frame.
    snap_length: u32,
}

/// What has been read of the file's own headers.
enum Container {
    Unknown,
    Pcap(PcapHeader),
    Pcapng { is_big_endian: bool, interfaces: Vec<Interface> },
}

#[derive(Default)]
struct Frame {
    time: Option<i128>,
    /// On the wire.
    length: u32,
    link: i32,
    /// Where the captured bytes are in their block, and how many there are.
    at: usize,
    captured: usize,
}

enum Flaw {
    Incomplete,
    Damaged(&'static str),
}

fn parsed<'a, T>(outcome: IResult<&'a [u8], T, PcapError<&'a [u8]>>) -> Result<(&'a [u8], T), Flaw> {
    outcome.map_err(|cause| match cause {
        nom::Err::Incomplete(_) => Flaw::Incomplete,
        _ => Flaw::Damaged("it is not pcap or pcapng there"),
    })
}

impl Container {
    /// The length of the next block, and its frame if it has one.
    fn next(&mut self, bytes: &[u8]) -> Result<(usize, Option<Frame>), Flaw> {
        let frame = |time, length, link: Linktype, data: &[u8], captured: u32| {
            let at = data.as_ptr().addr() - bytes.as_ptr().addr();
            let captured = data.len().min(captured as usize);
            Some(Frame { time, length, link: link.0, at, captured })
        };
        let (rest, frame) = match self {
            _ if bytes.len() < PCAPNG_MAGIC.len() => return Err(Flaw::Incomplete),
            Self::Unknown | Self::Pcapng { .. } if bytes.starts_with(PCAPNG_MAGIC) => {
                let (rest, section) = parsed(pcap_parser::parse_sectionheaderblock(bytes))?;
                *self = Self::Pcapng { is_big_endian: section.big_endian(), interfaces: Vec::new() };
                (rest, None)
            }
            Self::Unknown => {
                let (rest, header) = parsed(pcap_parser::parse_pcap_header(bytes))?;
                *self = Self::Pcap(header);
                (rest, None)
            }
            Self::Pcap(header) => {
                let (rest, block) = parsed(match (header.is_modified_format(), header.is_bigendian()) {
                    (true, _) => pcap_parser::parse_pcap_frame_modified(bytes),
                    (_, true) => pcap_parser::parse_pcap_frame_be(bytes),
                    _ => pcap_parser::parse_pcap_frame(bytes),
                })?;
                let fraction = i128::from(block.ts_usec) * if header.is_nanosecond_precision() { 1 } else { 1000 };
                let time = i128::from(block.ts_sec) * i128::from(NANOS_PER_SECOND) + fraction;
                // The upper half describes the frames' checksums.
                let link = Linktype(header.network.0 & 0xffff);
                (rest, frame(Some(time), block.origlen, link, block.data, block.caplen))
            }
            Self::Pcapng { is_big_endian, interfaces } => {
                let parse = if *is_big_endian { pcap_parser::parse_block_be } else { pcap_parser::parse_block_le };
                let (rest, block) = parsed(parse(bytes))?;
                let interface = |index: u32| {
                    interfaces.get(index as usize).copied().ok_or(Flaw::Damaged("a packet has no interface"))
                };
                let frame = match block {
                    Block::EnhancedPacket(packet) => {
                        let Interface { link, ticks_per_second, offset_seconds, .. } = interface(packet.if_id)?;
                        let ticks = (i128::from(packet.ts_high) << 32) + i128::from(packet.ts_low);
                        let second = i128::from(NANOS_PER_SECOND);
                        let time = ticks * second / ticks_per_second + i128::from(offset_seconds) * second;
                        frame(Some(time), packet.origlen, link, packet.data, packet.caplen)
                    }
                    Block::SimplePacket(packet) => {
                        // This block does not say where its frame ends and its padding begins.
                        let Interface { link, snap_length, .. } = interface(0)?;
                        frame(None, packet.origlen, link, packet.data, packet.origlen.min(snap_length))
                    }
                    Block::InterfaceDescription(_) if interfaces.len() == MAX_INTERFACES => {
                        return Err(Flaw::Damaged("it has more interfaces than any capture can"));
                    }
                    Block::InterfaceDescription(described) => {
                        let base: i128 = if described.if_tsresol < 0x80 { 10 } else { 2 };
                        let ticks_per_second = base.saturating_pow((described.if_tsresol & 0x7f).into());
                        // The parser reads this option as little-endian, whatever the section is.
                        let offset = described.if_tsoffset;
                        let offset_seconds = if *is_big_endian { offset.swap_bytes() } else { offset };
                        let snap_length = if described.snaplen == 0 { u32::MAX } else { described.snaplen };
                        interfaces.push(Interface {
                            link: described.linktype,
                            ticks_per_second,
                            offset_seconds,
                            snap_length,
                        });
                        None
                    }
                    other if [other.magic(), other.magic().swap_bytes()].contains(&OBSOLETE_PACKET_BLOCK) => {
                        return Err(Flaw::Damaged("its packets are in an obsolete form, which `editcap` can convert"));
                    }
                    _ => None,
                };
                (rest, frame)
            }
        };
        Ok((bytes.len() - rest.len(), frame))
    }
}

pub struct Capture {
    buffer: Buffer,
    container: Container,
    fields: Vec<Getter>,
    frame: Frame,
    packet: Packet,
    packets: u64,
    unknown_link: Option<Linktype>,
}

impl Capture {
    pub fn open(buffer: Buffer, reading: &ReadOptions) -> Result<Self> {
        let fields = match &reading.fields {
            None => FIELDS.map(|(.., get)| get).into(),
            Some(fields) => {
                let places = names::places(fields, &FIELDS.map(|(name, ..)| name.into()), &buffer.name)?;
                let getter = |(place, ty): (usize, Type)| match FIELDS[place] {
                    ("protocol", ..) if ty != Type::String => {
                        (|capture| number(capture.packet.protocol_number)) as Getter
                    }
                    (.., get) => get,
                };
                places.into_iter().zip(fields.iter().map(|field| field.ty)).map(getter).collect()
            }
        };
        let (frame, packet) = Default::default();
        Ok(Self { buffer, container: Container::Unknown, fields, frame, packet, packets: 0, unknown_link: None })
    }
}

impl Gather for Capture {}

impl Records for Capture {
    fn columns(&self) -> Vec<(String, Option<Type>)> {
        FIELDS.map(|(name, ty, _)| (name.into(), Some(ty))).into()
    }

    fn advance(&mut self, deadline: Option<Instant>) -> Result<Step> {
        loop {
            let Buffer { name, has_ended, .. } = &self.buffer;
            let rest = self.buffer.rest();
            let packets = self.packets;
            if *has_ended && rest.is_empty() {
                ensure!(
                    !matches!(self.container, Container::Unknown),
                    Io,
                    "{name} is empty: a capture has a header at least"
                );
                return Ok(Step::End);
            }
            let flaw = match self.container.next(rest) {
                Ok((length, frame)) => {
                    self.buffer.take(length);
                    let Some(frame) = frame else { continue };
                    let link = Linktype(frame.link);
                    self.unknown_link = self.unknown_link.or(slicer(link).is_none().then_some(link));
                    self.packet.decode(&self.buffer.taken()[frame.at..][..frame.captured], link);
                    self.frame = frame;
                    self.packets = packets + 1;
                    return Ok(Step::Row);
                }
                Err(Flaw::Damaged(flaw)) => flaw,
                Err(Flaw::Incomplete) if *has_ended => "it ends in mid-packet, so it was probably cut short",
                Err(Flaw::Incomplete) if rest.len() > MAX_ROW_BYTES => "a packet is longer than any can be",
                Err(Flaw::Incomplete) if self.buffer.refill(deadline)? => continue,
                Err(Flaw::Incomplete) => return Ok(Step::Waited),
            };
            return Err(error!(Io, "cannot read {} after {packets} packets: {flaw}", self.buffer.name));
        }
    }

    fn cell(&self, field: usize) -> Cell<'_> {
        self.fields[field](self)
    }

    fn place(&self) -> u64 {
        self.packets
    }

    fn size(&self) -> usize {
        self.frame.captured
    }

    fn notes(&self) -> Vec<String> {
        let note = |link| {
            format!("{} has frames of link type {link}, which give only ts, length and payload", self.buffer.name)
        };
        self.unknown_link.map(note).into_iter().collect()
    }
}
