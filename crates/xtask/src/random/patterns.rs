//! Short computations that real code has and optimizers look for.
//!
//! Instructions are separated by `;`, the last one is the result, and `$0` to `$9` name the earlier
//! ones. One that starts with `!` keeps its flags even where they do not hold. A letter has one
//! meaning throughout a pattern:
//!
//! | letters | meaning |
//! |---|---|
//! | `T`, `S`, `B` | the type, its spelling in an intrinsic's name, and its shape in `i1` |
//! | `X`, `Y` | its shape with wider and with narrower integer lanes |
//! | `a`, `b`, `c`, `p`, `q` | three values of type `T`, and two of type `B` |
//! | `g`, `i` | values of type `T` that are no NaN, and no signaling NaN |
//! | `k`, `l`, `d` | two constants, and one that is neither 0 nor -1 |
//! | `z`, `u`, `f`, `j` | 0, 1, all ones, and the sign bit |
//! | `n`, `h` | the width, and one less |
//! | `s`, `t`, `r`, `o`, `m` | two shift amounts, then `n - s`, `2^s` and `2^s - 1` |
//! | `O`, `V`, `L`, `H`, `M` | two operations, a bitwise one, a shift, and an intrinsic on two values |
//! | `P`, `Q`, `e`, `w` | two predicates, and two extensions |
//! | `W`, `E`, `F`, `G` | flags for wrapping, exactness, floats and `icmp` |

pub const INTEGER: &[&str] = &[
    "$O $T $a, $b",
    "$O $T $a, $k",
    "$O $T $k, $a",
    "$O $T $a, $k; $V $T $0, $l",
    "$O $T $a, $k; $O $T $0, $l",
    "$O $T $a, $b; $V $T $0, $a",
    "$O $T $a, $b; $V $T $b, $0",
    "$O $T $a, $b; $O $T $a, $c; $V $T $0, $1",
    "$O $T $a, $k; $O $T $b, $l; $V $T $0, $1",
    "$L $T $a, $b; $O $T $a, $b; $V $T $0, $1",
    "xor $T $a, $f; $O $T $0, $b",
    "xor $T $a, $f; xor $T $b, $f; $O $T $0, $1",
    "sub $W $T $z, $a; $O $T $b, $0",
    "select $B $p, $T $a, $T $b",
    "select $B $p, $T $k, $T $l; $O $T $0, $a",
    "select $B $p, $T $a, $T $k; select $B $q, $T $0, $T $k",
    "$O $T $a, $b; select $B $p, $T $0, $T $a",
    "$O $T $a, $b; $O $T $a, $c; select $B $p, $T $0, $T $1",
    "icmp $G $P $T $a, $b; select $B $0, $T $a, $T $b",
    "icmp $G $P $T $a, $k; select $B $0, $T $k, $T $a",
    "icmp $P $T $a, $k; $O $T $a, $l; select $B $0, $T $1, $T $b",
    "icmp $P $T $a, $z; sub $W $T $z, $a; select $B $0, $T $1, $T $a",
    "call $T @llvm.$M.$S($T $a, $T $b)",
    "call $T @llvm.$M.$S($T $a, $T $k); call $T @llvm.smin.$S($T $0, $T $l)",
    "call $T @llvm.abs.$S($T $a, i1 false)",
    "freeze $T $a",
    "$e $T $a to $X; $w $T $b to $X; $O $X $0, $1; trunc $W $X $2 to $T",
    "$e $T $a to $X; $e $T $b to $X; mul $W $X $0, $1; zext $T $n to $X; lshr $X $2, $3; trunc $X $4 to $T",
    "trunc $W $T $a to $Y; $e $Y $0 to $T",
    "trunc $T $a to $Y; trunc $T $b to $Y; $O $Y $0, $1; $e $Y $2 to $T",
    "trunc $T $a to $Y; trunc $T $b to $Y; $e $Y $0 to $T; $w $Y $1 to $T; $O $T $2, $3",
    "or $T $b, $u; udiv $E $T $a, $0",
    "or $T $b, $u; urem $T $a, $0",
    // The flagged twin is poison on overflow, so merging the two must drop the flag.
    "!add nuw $T $a, $b; xor $T $a, $f; icmp ule $T $b, $1; select $B $2, $T $0, $T $c; add $T $a, $b; $O $T $3, $4",
    "!sub nuw $T $a, $b; icmp uge $T $a, $b; select $B $1, $T $0, $T $z; sub $T $a, $b; $O $T $2, $3",
    "!or disjoint $T $a, $b; and $T $a, $b; icmp eq $T $1, $z; select $B $2, $T $0, $T $c; or $T $a, $b; $O $T $3, $4",
    "!sub nsw $T $z, $a; icmp eq $T $a, $j; select $B $1, $T $a, $T $0",
    "!add nuw $T $a, $u; icmp eq $T $a, $f; select $B $1, $T $z, $T $0",
    "!zext nneg $T $a to $X; icmp sge $T $a, $z; $e $T $b to $X; select $B $1, $X $0, $X $2; zext $T $a to $X; $O $X $3, $4; trunc $X $5 to $T",
];

/// For lanes of at least eight bits.
pub const WORD: &[&str] = &[
    "$H $T $a, $s",
    "$H $T $a, $s; $O $T $0, $k",
    "$O $T $a, $k; $H $T $0, $s",
    "shl $W $T $a, $s; $H $T $0, $s",
    "shl $W $T $a, $s; $H $T $0, $t",
    "lshr $E $T $a, $s; $H $T $0, $t",
    "ashr $E $T $a, $s; $H $T $0, $s",
    "$H $T $a, $s; $H $T $b, $s; $O $T $0, $1",
    "$H $T $a, $t; and $T $0, $m",
    "and $T $a, $m; shl $W $T $b, $s; $O $T $0, $1",
    "and $T $a, $k; and $T $b, $l; $O $T $0, $1",
    "shl $T $a, $s; lshr $T $a, $r; $L $T $0, $1",
    "shl $T $a, $s; lshr $T $b, $r; or $T $0, $1",
    "and $T $b, $h; $H $T $a, $0",
    "and $T $b, $h; $H $T $k, $0",
    "and $T $b, $h; sub $T $z, $b; and $T $1, $h; shl $T $a, $0; lshr $T $a, $2; or $T $3, $4",
    "shl $T $a, $b; icmp ult $T $b, $n; select $B $1, $T $0, $T $z",
    "ashr $T $a, $h; xor $T $a, $0; sub $W $T $1, $0",
    "$e $B $p to $T; $O $T $a, $0",
    "mul $W $T $a, $o; $O $T $0, $b",
    "udiv $E $T $a, $d",
    "urem $T $a, $d",
    "sdiv $E $T $a, $d",
    "srem $T $a, $d",
    "sdiv $E $T $a, $o",
    "srem $T $a, $o",
    "mul $W $T $a, $d; sdiv $T $0, $d",
    "mul $W $T $a, $k; udiv $T $0, $d",
    "udiv $T $a, $d; urem $T $a, $d; $O $T $0, $1",
    "sdiv $T $a, $d; mul $W $T $0, $d; sub $W $T $a, $1",
    "add $T $b, $u; icmp ugt $T $0, $u; select $B $1, $T $b, $T $d; sdiv $T $a, $2; srem $T $a, $2; $O $T $3, $4",
    "call $T @llvm.fshl.$S($T $a, $T $b, $T $c)",
    "call $T @llvm.fshr.$S($T $a, $T $b, $T $k)",
    "call $T @llvm.ctpop.$S($T $a)",
    "call $T @llvm.bitreverse.$S($T $a)",
    "call $T @llvm.ctlz.$S($T $a, i1 false)",
    "call $T @llvm.cttz.$S($T $a, i1 true); icmp eq $T $a, $z; select $B $1, $T $n, $T $0",
    "call { $T, $B } @llvm.uadd.with.overflow.$S($T $a, $T $b); extractvalue { $T, $B } $0, 0; extractvalue { $T, $B } $0, 1; select $B $2, $T $c, $T $1",
    "call { $T, $B } @llvm.smul.with.overflow.$S($T $a, $T $k); extractvalue { $T, $B } $0, 1; !mul nsw $T $a, $k; select $B $1, $T $c, $T $2; mul $T $a, $k; $O $T $3, $4",
    "call { $T, $B } @llvm.sadd.with.overflow.$S($T $a, $T $b); extractvalue { $T, $B } $0, 1; !add nsw $T $a, $b; select $B $1, $T $c, $T $2; add $T $a, $b; $O $T $3, $4",
];

pub const INTEGER_TEST: &[&str] = &[
    "icmp $G $P $T $a, $b",
    "icmp $G $P $T $a, $k",
    "icmp $P $T $k, $a",
    "icmp $P $T $a, $z",
    "$O $T $a, $k; icmp $G $P $T $0, $l",
    "$O $T $a, $b; icmp $P $T $0, $a",
    "$O $T $a, $b; icmp $P $T $0, $z",
    "$O $T $a, $c; $O $T $b, $c; icmp $P $T $0, $1",
    "and $T $a, $o; icmp $P $T $0, $z",
    "$H $T $a, $s; icmp $P $T $0, $k",
    "icmp $P $T $a, $k; icmp $Q $T $a, $l; $L $B $0, $1",
    "icmp $P $T $a, $b; icmp $Q $T $b, $a; $L $B $0, $1",
    "icmp $P $T $a, $z; icmp $P $T $b, $z; $L $B $0, $1",
    "icmp $P $T $a, $b; select $B $0, $B $p, $B zeroinitializer",
    "select $B $p, $T $k, $T $a; icmp $P $T $0, $l",
    "$e $T $a to $X; $w $T $b to $X; icmp $G $P $X $0, $1",
    "$e $T $a to $X; $w $T $k to $X; icmp $P $X $0, $1",
    "trunc $W $T $a to $Y; icmp $P $Y $0, zeroinitializer",
    // A `select` stops the poison of its second condition; an `and` would not.
    "icmp uge $T $a, $b; !sub nuw $T $a, $b; icmp $P $T $1, $k; select $B $0, $B $2, $B zeroinitializer",
    "xor $T $a, $b; icmp sge $T $0, $z; !icmp samesign $P $T $a, $b; select $B $1, $B $2, $B $p; icmp $P $T $a, $b; $L $B $3, $4",
];

pub const FLOAT: &[&str] = &[
    "$O $T $a, $b",
    "$O $T $a, $k",
    "$O $T $k, $a",
    "$O $T $a, $z",
    "$O $T $j, $a",
    "$O $T $a, $k; $V $T $0, $l",
    "$O $T $a, $b; $V $T $0, $a",
    "fmul $F $T $a, $b; $O $T $0, $c",
    "fneg $F $T $a; $O $T $b, $0",
    "$O $T $a, $b; fneg $T $0",
    "frem $T $a, $b",
    "select $B $p, $T $a, $T $b",
    "fcmp $F $P $T $a, $b; select $F $B $0, $T $a, $T $b",
    "fcmp $P $T $a, $z; fneg $T $a; select $B $0, $T $1, $T $a",
    "call $T @llvm.fabs.$S($T $a); $O $T $0, $b",
    "call $T @llvm.copysign.$S($T $a, $T $g)",
    "call $T @llvm.$M.$S($T $i, $T $g)",
    "call $T @llvm.fma.$S($T $a, $T $b, $T $c)",
    "call $T @llvm.fma.$S($T $a, $T $k, $T $l)",
    "call $T @llvm.sqrt.$S($T $a)",
    "call $T @llvm.$H.$S($T $a)",
];

pub const FLOAT_TEST: &[&str] = &[
    "fcmp $F $P $T $a, $b",
    "fcmp $P $T $a, $k",
    "fcmp $P $T $a, $a",
    "fneg $T $a; fcmp $P $T $0, $k",
    "call $T @llvm.fabs.$S($T $a); fcmp $P $T $0, $k",
    "fcmp $P $T $a, $b; fcmp $Q $T $a, $b; $L $B $0, $1",
    "fcmp $P $T $a, $b; icmp eq $B $0, zeroinitializer",
];
