use crate::{NVPTX, X86, check, has_fewer, pick};
use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
struct Shape {
    bits: u32,
    lanes: u32,
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "<{} x i{}>", self.lanes, self.bits)
    }
}

struct Graph<'r> {
    rng: &'r mut Rng,
    text: String,
    values: Vec<(String, Shape)>,
}

impl Graph<'_> {
    fn emit(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.text.len());
        self.text += &format!("{name} = {instruction}; ");
        name
    }

    /// Runs of neighbouring lanes, so that the mask often suits wider ones.
    fn mask(&mut self, lanes: u32, sources: u32) -> String {
        let (run, is_join) = (
            pick(self.rng, &[1, 2, 4, 8]).min(sources),
            self.rng.u32(..3) == 0,
        );
        let starts: Vec<u32> = (0..lanes)
            .map(|at| {
                if is_join {
                    at * run % sources
                } else {
                    self.rng.u32(..sources / run) * run
                }
            })
            .collect();
        let lane = |at: u32| match self.rng.u32(..40) {
            0 => "i32 poison".to_owned(),
            _ => format!("i32 {}", starts[(at / run) as usize] + at % run),
        };
        format!(
            "<{lanes} x i32> <{}>",
            Vec::from_iter((0..lanes).map(lane)).join(", ")
        )
    }

    fn leaf(&mut self, shape: Shape) -> String {
        let (whole, input) = (shape.bits * shape.lanes, pick(self.rng, &["%x", "%y"]));
        let (wide, factor) = (
            self.emit(format!("zext i64 {input} to i1024")),
            self.rng.u128(..),
        );
        let spread = self.emit(format!("mul i1024 {wide}, {factor}"));
        let square = self.emit(format!("mul i1024 {spread}, {spread}"));
        let bits = self.emit(format!("trunc i1024 {square} to i{whole}"));
        self.emit(format!("bitcast i{whole} {bits} to {shape}"))
    }

    /// `kind` asks for one operation, so that siblings can be alike.
    fn value(&mut self, shape: Shape, depth: u32, kind: u64) -> String {
        let known = self.values.iter().rfind(|value| value.1 == shape);
        if let Some(known) = known.filter(|_| self.rng.u32(..5) == 0) {
            return known.0.clone();
        }
        let (mut shared, own) = (Rng::with_seed(kind), self.rng.u64(..));
        let operand = |this: &mut Self, shape| this.value(shape, depth - 1, own);
        let (Shape { bits, lanes }, other) = (shape, pick(&mut shared, &[8, 16, 32, 64]));
        let (flags, lane) = (Shape { bits: 1, lanes }, self.rng.u32(..lanes));
        let instruction = match if depth == 0 { 0 } else { shared.u32(1..12) } {
            1..=3 => {
                let source = Shape {
                    bits,
                    lanes: pick(&mut shared, &[lanes, lanes / 2, lanes * 2]).clamp(1, 256 / bits),
                };
                let (a, is_binary) = (operand(self, source), self.rng.bool());
                let b = if is_binary {
                    operand(self, source)
                } else {
                    "poison".to_owned()
                };
                format!(
                    "shufflevector {source} {a}, {source} {b}, {}",
                    self.mask(lanes, source.lanes << u32::from(is_binary))
                )
            }
            4 | 5 if bits * lanes >= other => {
                let source = Shape {
                    bits: other,
                    lanes: bits * lanes / other,
                };
                format!("bitcast {source} {} to {shape}", operand(self, source))
            }
            6 if other != bits && other * lanes <= 512 => {
                let (source, cast) = (
                    Shape { bits: other, lanes },
                    if other > bits {
                        "trunc"
                    } else {
                        pick(self.rng, &["sext", "sext", "zext"])
                    },
                );
                format!("{cast} {source} {} to {shape}", operand(self, source))
            }
            7 => {
                let [a, b, c] = [(); 3].map(|()| operand(self, shape));
                let test = self.emit(format!("icmp slt {shape} {a}, zeroinitializer"));
                if shared.bool() {
                    format!("sext {flags} {test} to {shape}")
                } else {
                    format!("select {flags} {test}, {shape} {b}, {shape} {c}")
                }
            }
            8 => {
                let [a, b, c] = [(); 3].map(|()| operand(self, shape));
                let [b, c] = [b, c].map(|vector| {
                    self.emit(format!("extractelement {shape} {vector}, i32 {lane}"))
                });
                let scalar = if shared.bool() {
                    b
                } else {
                    self.emit(format!("sub i{bits} {b}, {c}"))
                };
                format!(
                    "insertelement {shape} {a}, i{bits} {scalar}, i32 {}",
                    self.rng.u32(..lanes)
                )
            }
            9..=11 => {
                let op = pick(&mut shared, &["add", "xor", "and", "mul", "udiv"]);
                let flag = if op == "add" && self.rng.bool() {
                    "nuw"
                } else {
                    ""
                };
                format!(
                    "{op} {flag} {shape} {}, {}",
                    operand(self, shape),
                    operand(self, shape)
                )
            }
            _ => return self.leaf(shape),
        };
        let name = self.emit(instruction);
        self.values.push((name.clone(), shape));
        name
    }
}

fn graph(rng: &mut Rng) -> String {
    let (bits, kind) = (pick(rng, &[8, 16, 32, 64]), rng.u64(..));
    let shape = Shape {
        bits,
        lanes: pick(rng, &[64, 128, 256]) / bits,
    };
    let mut graph = Graph {
        rng,
        text: String::new(),
        values: Vec::new(),
    };
    let result = graph.value(shape, 3, kind);
    format!(
        "define {shape} @f(i64 %x, i64 %y) {{; {}ret {shape} {result}; }}",
        graph.text
    )
}

#[test]
fn combined_vectors_keep_their_lanes() {
    let big_endian = ("s390x-ibm-zos", "");
    for target in [
        X86,
        (X86.0, "x86-64-v3"),
        (X86.0, "x86-64-v4"),
        NVPTX,
        big_endian,
    ] {
        check("vector-combine", target, 200, graph, |old, new| {
            has_fewer("shufflevector", old, new)
        });
    }
}

/// An integer that is packed from parts, read as a vector, and taken apart again.
fn packed_integer(rng: &mut Rng) -> String {
    let (bits, lanes) = pick(rng, &[(8, 4), (16, 2), (16, 4), (32, 2)]);
    let (whole, [first, second]) = (bits * lanes, [(); 2].map(|()| rng.u32(..lanes) * bits));
    let (vector, lane) = (Shape { bits, lanes }, rng.u32(..lanes));
    let end = match rng.u32(..3) {
        0 => format!("%r = extractelement {vector} %v, i32 {lane}"),
        1 => format!(
            "%i = insertelement {vector} %v, i{bits} 5, i32 0; %n = bitcast {vector} %i to i{whole}; %h = lshr i{whole} %n, {}; %r = trunc i{whole} %h to i{bits}",
            lane * bits
        ),
        _ => format!(
            "%i = insertelement <2 x i{whole}> poison, i{whole} %p, i32 1; %n = bitcast <2 x i{whole}> %i to <{0} x i{bits}>; %r = extractelement <{0} x i{bits}> %n, i32 {1}",
            2 * lanes,
            lanes + lane
        ),
    };
    format!(
        "define i{bits} @f(i64 %x, i64 %y) {{; %a = trunc i64 %x to i{bits}; %b = trunc i64 %y to i{bits}; \
         %wa = zext i{bits} %a to i{whole}; %wb = zext i{bits} %b to i{whole}; %sa = shl i{whole} %wa, {first}; %sb = shl i{whole} %wb, {second}; \
         %p = or i{whole} %sa, %sb; %v = bitcast i{whole} %p to {vector}; {end}; ret i{bits} %r; }}"
    )
}

#[test]
fn packed_lanes_follow_the_byte_order() {
    for target in [X86, ("s390x-ibm-zos", "")] {
        check("instcombine", target, 200, packed_integer, |old, new| {
            has_fewer("bitcast", old, new)
        });
    }
}
