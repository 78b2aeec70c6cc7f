//! Texture and surface objects, which CUDA passes to a kernel as 64-bit handles.

use super::{Form, Numbers, choices, list};
use std::ops::Range;

const GEOMETRIES: &str = "(1d.array=a1d|2d.array=a2d|cube.array=acube|1d|2d|3d|cube)";
const OBJECTS: (u32, u32) = (30, 0);

/// How many coordinates a place has, and how many layer numbers come before them.
fn dimensions(geometry: &str) -> (usize, usize) {
    let axes = match geometry.trim_start_matches('a') {
        "1d" => 1,
        "2d" => 2,
        _ => 3,
    };
    (axes, geometry.starts_with('a').into())
}

/// PTX has no lists of three, and ignores the fourth member here.
fn padded(operands: Range<usize>) -> String {
    let padding = (operands.len() == 3).then_some(operands.end - 1);
    list(operands.chain(padding))
}

fn texture(name: &str) -> Option<Form> {
    let pattern = format!("tex.unified.{GEOMETRIES}(.level|.grad|).v4(f32|s32|u32).(f32|s32)");
    let [geometry, mode, texel, coordinate] = choices(&pattern, name)?[..] else {
        return None;
    };
    let ((axes, layers), mut numbers) = (dimensions(geometry), Numbers(5));
    let place = padded(numbers.take(layers + axes));
    let detail = match mode {
        ".level" => format!(", ${}", numbers.next()),
        ".grad" => format!(
            ", {}, {}",
            padded(numbers.take(axes)),
            padded(numbers.take(axes))
        ),
        _ => String::new(),
    };
    Some(Form::new(
        format!("rrrr:L{}", "R".repeat(numbers.0 - 5)),
        format!(
            "tex{mode}.{geometry}.v4.{texel}.{coordinate} {}, [$4, {place}]{detail}",
            list(0..4)
        ),
        (
            30,
            if mode == ".grad" && geometry.ends_with("cube") {
                43
            } else {
                0
            },
        ),
    ))
}

fn gather(name: &str) -> Option<Form> {
    let chosen = choices("tld4.unified.(r|g|b|a).2d.v4(f32|s32|u32).f32", name)?;
    let text = format!(
        "tld4.{}.2d.v4.{}.f32 {}, [$4, {{$5, $6}}]",
        chosen[0],
        chosen[1],
        list(0..4)
    );
    Some(Form::new("rrrr:LFF".to_owned(), text, OBJECTS))
}

fn surface(name: &str) -> Option<Form> {
    let pattern = format!(
        "(suld=suld.b|sust.b|sust.p).{GEOMETRIES}.(v2=.v2|v4=.v4|)i(8|16|32|64).(trap|clamp|zero)"
    );
    let [access, geometry, lanes, bits, bounds] = choices(&pattern, name)?[..] else {
        return None;
    };
    // PTX converts formats only from 32-bit channels.
    let is_lacking = access == "sust.p" && (bits != "32" || geometry.starts_with('a'))
        || geometry.ends_with("cube");
    let count = lanes.trim_start_matches(".v").parse().unwrap_or(1);
    let data = match bits {
        "64" => "L",
        "32" => "R",
        _ => "H",
    };
    let (data, (axes, layers)) = (data.repeat(count), dimensions(geometry));
    let (coordinates, end) = ("R".repeat(layers + axes), 1 + layers + axes);
    let (signature, operands) = match access {
        "suld.b" => (
            format!("{data}:L{coordinates}"),
            format!(
                "{}, [${count}, {}]",
                list(0..count),
                padded(count + 1..count + end)
            ),
        ),
        _ => (
            format!(":L{coordinates}{data}"),
            format!("[$0, {}], {}", padded(1..end), list(end..end + count)),
        ),
    };
    let text = format!("{access}.{geometry}{lanes}.b{bits}.{bounds} {operands}");
    (!is_lacking).then(|| Form::new(signature, text, OBJECTS))
}

fn query(name: &str) -> Option<Form> {
    const EITHER: &str = "(txq|suq).(width|height|depth|array.size=array_size|channel.order=channel_order|channel.data.type=channel_data_type)";
    const TEXTURE: &str = "(txq).(num.samples=num_samples|num.mipmap.levels=num_mipmap_levels)";
    let chosen = choices(EITHER, name).or_else(|| choices(TEXTURE, name))?;
    let text = format!("{}.{}.b32 $0, [$1]", chosen[0], chosen[1]);
    Some(Form::new("r:L".to_owned(), text, (30, 41)))
}

pub(super) fn form(name: &str) -> Option<Form> {
    [texture, gather, surface, query]
        .iter()
        .find_map(|family| family(name))
}
