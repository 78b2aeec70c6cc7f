//! Our files beside what LLVM's assembler, linker and compiler make of the same module.

mod tools;

use ferrocast_gcn::{Chip, Inst, Op, decode, parse};
use ferrocast_hsaco::*;
use object::{Object, ObjectSection, ObjectSymbol};

fn code(chip: &Chip, lines: &[&str]) -> Vec<Item> {
    lines
        .iter()
        .map(|line| Item::Inst(parse(chip, line).unwrap()))
        .collect()
}

fn symbol(name: &str, linkage: Linkage, visibility: Visibility, definition: Definition) -> Symbol {
    Symbol {
        name: name.into(),
        linkage,
        visibility,
        definition,
    }
}

fn function(name: &str, role: Role, code: Vec<Item>) -> Symbol {
    symbol(
        name,
        Linkage::Global,
        Visibility::Default,
        Definition::Function(Function { role, code }),
    )
}

fn module(chip: Chip, system: System, symbols: Vec<Symbol>) -> Module {
    Module {
        threads: 2,
        chip,
        system,
        symbols,
        files: Vec::new(),
        printf_formats: Vec::new(),
    }
}

fn data(constant: bool, bytes: &[u8], pointers: &[(u64, u32, i64)]) -> Definition {
    let pointers = pointers.iter().map(|&(at, symbol, offset)| Pointer {
        at,
        symbol: SymbolId(symbol),
        offset,
    });
    Definition::Data(Data {
        constant,
        alignment: 16,
        size: 40,
        bytes: bytes.to_vec(),
        pointers: pointers.collect(),
    })
}

/// Every kind of symbol and reference, under names that mean something else to an assembler.
fn sample(chip: Chip, version: u8) -> Module {
    use {Linkage::*, Visibility::*};
    let mut kernel = Kernel {
        resources: Resources {
            sgprs: 33,
            vgprs: 13,
            agprs: chip.agprs.min(7).into(),
            uses_vcc: true,
            lds_size: 260,
            scratch_size: 44,
            dynamic_stack: true,
            ..Resources::default()
        },
        inputs: Inputs {
            private_segment_buffer: !chip.architected_scratch,
            kernarg_segment_ptr: true,
            dispatch_id: true,
            padding: 3,
            workgroup_id: [true, false, true],
            last_work_item_id: 2,
            ..Inputs::default()
        },
        max_flat_workgroup_size: 256,
        required_workgroup_size: Some([64, 4, 1]),
        opencl_version: Some([2, 0]),
        ..Kernel::default()
    };
    for name in [
        "n",
        "12",
        "true",
        "nan",
        "",
        "a: \"b\" \\ ; # // é\n.end_amdgpu_metadata",
    ] {
        kernel.arguments.push(Argument {
            name: Some(name.into()),
            offset: kernel.kernarg_size,
            size: 4,
            value_kind: "by_value",
            ..Argument::default()
        });
        kernel.kernarg_size += 4;
    }
    kernel.add_hidden_arguments(|kind| kind == "hidden_heap_v1");
    let mut body = vec![Item::Label(Label(0))];
    for (index, got) in [
        (0, false),
        (2, false),
        (3, true),
        (4, false),
        (5, true),
        (7, false),
        (3, true),
    ] {
        body.push(Item::Location {
            file: index % 2,
            line: 900 - 100 * index,
            column: 70 * index,
        });
        body.push(Item::Address {
            sgpr: 4,
            symbol: SymbolId(index),
            offset: if got { 0 } else { -24 },
            got,
        });
    }
    body.push(Item::Branch {
        op: Op::s_cbranch_scc1,
        target: Label(0),
    });
    body.extend(code(&chip, &["s_endpgm"]));
    let callee = Function {
        role: Role::Callable,
        code: code(&chip, &["s_setpc_b64 s[30:31]"]),
    };
    let mut module = module(
        chip,
        System::Hsa(version),
        vec![
            symbol("s0", Local, Default, Definition::Function(callee)),
            function("a kernel; #é", Role::Kernel(Box::new(kernel)), body),
            symbol("vcc", Global, Hidden, data(true, b"\"text\"\n\\\xff", &[])),
            symbol("1st \"\\", Weak, Default, data(false, &[], &[])),
            symbol(
                "table",
                Global,
                Protected,
                data(true, &[1], &[(8, 0, 0), (24, 5, -3)]),
            ),
            symbol("outside", Global, Default, Definition::External),
            symbol(
                ".LBB1_0",
                Local,
                Default,
                data(false, &[1, 2], &[(32, 2, 1)]),
            ),
            symbol(
                "abs",
                Global,
                Protected,
                Definition::Alias {
                    target: SymbolId(4),
                    offset: 8,
                },
            ),
        ],
    );
    module.printf_formats.push("1:1:4:%d\\n".into());
    module.files = ["a.cl", "b \"é\".h"]
        .map(|name| SourceFile {
            directory: "/src".into(),
            name: name.into(),
        })
        .into();
    module
}

fn output(tool: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let output = tools::run(tool, arguments, input);
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{tool}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

fn system_name(module: &Module) -> &'static str {
    match module.system {
        System::Hsa(_) => "amdhsa",
        System::Pal => "amdpal",
        _ => "mesa3d",
    }
}

fn assembled(module: &Module) -> Vec<u8> {
    let text = assembly(module).unwrap();
    let output = tools::llvm_mc(&module.chip, system_name(module), &["-filetype=obj"], &text);
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

fn section(file: &[u8], name: &str) -> Option<Vec<u8>> {
    Some(
        object::File::parse(file)
            .unwrap()
            .section_by_name(name)?
            .data()
            .unwrap()
            .to_vec(),
    )
}

fn linked(object: &[u8]) -> Vec<u8> {
    output(
        "ld.lld",
        &["-shared", "-Bsymbolic", "/dev/stdin", "-o", "-"],
        object,
    )
}

fn assert_same_header(ours: &[u8], theirs: &[u8]) {
    assert_eq!(
        (&ours[..24], &ours[48..52]),
        (&theirs[..24], &theirs[48..52])
    );
}

/// The rows of the line table, without the one that ends it.
fn rows(file: &[u8]) -> Vec<String> {
    let text = String::from_utf8(output("llvm-dwarfdump", &["--debug-line", "-"], file)).unwrap();
    text.lines()
        .filter(|line| line.starts_with("0x") && !line.contains("end_sequence"))
        .map(String::from)
        .collect()
}

/// A shared object with its addresses replaced by what they point at, so that layouts may differ.
fn meaning(bytes: &[u8]) -> Vec<String> {
    let file = object::File::parse(bytes).unwrap();
    let place = |address: u64| {
        let near = |section: &object::Section| {
            section.address() != 0
                && section.size() != 0
                && (section.address()..section.address() + section.size()).contains(&address)
        };
        let section = file.sections().find(near).unwrap();
        format!(
            "{}+{}",
            section.name().unwrap(),
            address - section.address()
        )
    };
    let read = |address: u64, size: u64| {
        file.sections()
            .find_map(|section| {
                section
                    .data_range(address, size)
                    .unwrap()
                    .filter(|_| section.address() != 0)
            })
            .unwrap()
    };
    let (mut facts, mut slots) = (Vec::new(), Vec::new());
    for (at, relocation) in file.dynamic_relocations().unwrap() {
        let value = match relocation.target() {
            object::RelocationTarget::Symbol(index) => {
                let symbol = file
                    .dynamic_symbols()
                    .find(|symbol| symbol.index() == index)
                    .unwrap();
                format!("{}{:+}", symbol.name().unwrap(), relocation.addend())
            }
            _ => place(relocation.addend() as u64),
        };
        match place(at) {
            slot if slot.starts_with(".got") => slots.push((at, value)),
            place => facts.push(format!("{place} holds {value}")),
        }
    }
    for symbol in file.dynamic_symbols() {
        let (name, address) = (symbol.name().unwrap(), symbol.address());
        facts.push(format!(
            "{name} {:?} {} {:?}",
            symbol.flags(),
            symbol.size(),
            symbol.is_definition().then(|| place(address))
        ));
        if name.ends_with(".kd") {
            let bytes = read(address, 64);
            let entry = address.wrapping_add(u64::from_le_bytes(bytes[16..24].try_into().unwrap()));
            facts.push(format!(
                "{name} {:?} {} {:?}",
                &bytes[..16],
                place(entry),
                &bytes[24..]
            ));
        } else if name.contains("kernel") {
            for start in (address..).step_by(20).take(7) {
                let literal =
                    |at| u64::from(u32::from_le_bytes(read(start + at, 4).try_into().unwrap()));
                let target = (start + 4).wrapping_add(literal(16) << 32 | literal(8));
                let slot = slots
                    .iter()
                    .find(|slot| slot.0 == target)
                    .map(|slot| slot.1.clone());
                facts.push(format!(
                    "{} refers to {}",
                    place(start),
                    slot.unwrap_or_else(|| place(target + 24))
                ));
            }
        }
    }
    facts.sort();
    facts
}

#[test]
#[ignore = "needs LLVM 22; CI runs it"]
fn text_object_and_code_object_agree_with_llvms_assembler_and_linker() {
    for (chip, version) in Chip::ALL.into_iter().zip([5, 6, 6]) {
        let module = sample(chip, version);
        let (ours, theirs) = (object(&module).unwrap(), assembled(&module));
        assert_same_header(&ours, &theirs);
        for name in [
            ".text",
            ".rodata",
            ".data",
            ".data.rel.ro",
            ".note",
            ".debug_info",
            ".debug_abbrev",
        ] {
            assert_eq!(
                section(&ours, name).unwrap(),
                section(&theirs, name).unwrap(),
                "{name} on {}",
                chip.name
            );
        }
        assert_eq!(rows(&ours).len(), 7);
        assert_eq!(rows(&ours), rows(&theirs));
        let (loadable, reference) = (code_object(&module).unwrap(), linked(&theirs));
        assert_same_header(&loadable, &reference);
        assert_eq!(meaning(&loadable), meaning(&reference));
        assert_eq!(meaning(&linked(&ours)), meaning(&reference));
        assert_eq!(section(&loadable, ".note"), section(&reference, ".note"));
        // These tools warn about what is ill formed.
        output("llvm-readelf", &["--all", "--hash-symbols", "-"], &loadable);
        output("llvm-dwarfdump", &["--verify", "-"], &loadable);
    }
}

fn compiled(module: &Module, source: &str) -> Vec<u8> {
    let (triple, cpu) = (
        format!("-mtriple=amdgcn-amd-{}", system_name(module)),
        format!("-mcpu={}", module.chip.name),
    );
    output("llc", &[&triple, &cpu, "-filetype=obj"], source.as_bytes())
}

#[test]
#[ignore = "needs LLVM 22; CI runs it"]
fn a_kernel_is_described_as_llvm_describes_it() {
    let source = r#"
        @lds = internal addrspace(3) global [65 x i32] poison
        define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, i32 %n) "uniform-work-group-size"="true" {
          call void asm sideeffect "", "s,~{v40},~{s50},~{vcc}"(ptr addrspace(3) @lds)
          ret void
        }"#;
    for chip in Chip::ALL {
        let mut kernel = Kernel {
            resources: Resources {
                sgprs: 51,
                vgprs: 41,
                uses_vcc: true,
                lds_size: 260,
                ..Resources::default()
            },
            inputs: Inputs {
                private_segment_buffer: !chip.architected_scratch,
                flat_scratch_init: !chip.architected_scratch,
                dispatch_ptr: true,
                queue_ptr: true,
                kernarg_segment_ptr: true,
                dispatch_id: true,
                padding: if chip.is_gfx11() { 5 } else { 0 },
                workgroup_id: [true; 3],
                last_work_item_id: 2,
            },
            kernarg_size: 12,
            arguments: vec![
                Argument {
                    name: Some("in".into()),
                    size: 8,
                    value_kind: "global_buffer",
                    address_space: Some("global"),
                    actual_access: Some("read_only"),
                    ..Argument::default()
                },
                Argument {
                    name: Some("n".into()),
                    offset: 8,
                    size: 4,
                    value_kind: "by_value",
                    ..Argument::default()
                },
            ],
            max_flat_workgroup_size: 1024,
            uniform_workgroup_size: true,
            ..Kernel::default()
        };
        let unused = [
            "hidden_printf_buffer",
            "hidden_dynamic_lds_size",
            "hidden_private_base",
            "hidden_shared_base",
        ];
        kernel.add_hidden_arguments(|kind| !unused.contains(&kind));
        let module = module(
            chip,
            System::Hsa(6),
            vec![function(
                "k",
                Role::Kernel(Box::new(kernel)),
                code(&chip, &["s_endpgm"]),
            )],
        );
        let (ours, theirs) = (object(&module).unwrap(), compiled(&module, source));
        assert_same_header(&ours, &theirs);
        let notes =
            |file| String::from_utf8(output("llvm-readelf", &["--notes", "-"], file)).unwrap();
        assert_eq!(notes(&ours), notes(&theirs));
        assert_eq!(
            section(&ours, ".rodata"),
            section(&theirs, ".rodata"),
            "{}",
            chip.name
        );
    }
}

#[test]
#[ignore = "needs LLVM 22; CI runs it"]
fn shaders_are_described_as_llvm_describes_them() {
    for (chip, system) in [Chip::GFX900, Chip::GFX1100]
        .into_iter()
        .flat_map(|chip| [(chip, System::Pal), (chip, System::Mesa)])
    {
        let (mut source, mut symbols) = (String::new(), Vec::new());
        let pixel = Stage::Pixel {
            enabled: 1,
            allocated: 1,
        };
        let compute = Stage::Compute(Inputs {
            padding: if system == System::Mesa { 2 } else { 0 },
            ..Inputs::default()
        });
        for (name, stage) in [
            ("ps", pixel),
            ("cs", compute),
            ("vs", Stage::Vertex),
            ("gs", Stage::Geometry),
            ("hs", Stage::Hull),
        ] {
            source += &format!(
                "define amdgpu_{name} void @{name}() {{ call void asm sideeffect \"\", \"~{{v40}},~{{s50}}\"() ret void }}\n"
            );
            let mode = FloatMode {
                ieee: false,
                ..FloatMode::default()
            };
            let resources = Resources {
                sgprs: 51,
                vgprs: 41,
                mode,
                ..Resources::default()
            };
            symbols.push(function(
                name,
                Role::Shader(Box::new(Shader { stage, resources })),
                code(&chip, &["s_endpgm"]),
            ));
        }
        let module = module(chip, system, symbols);
        let ours = object(&module).unwrap();
        for theirs in [compiled(&module, &source), assembled(&module)] {
            assert_same_header(&ours, &theirs);
            for name in [".text", ".note", ".AMDGPU.config"] {
                assert_eq!(
                    section(&ours, name),
                    section(&theirs, name),
                    "{name} for {system:?} on {}",
                    chip.name
                );
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM 22; CI runs it"]
fn far_branches_arrive() {
    const LABELS: u32 = 40;
    let (chip, mut body) = (Chip::GFX942, Vec::new());
    let goal = |label: u32| (label * 17 + 39) % LABELS;
    for label in 0..LABELS {
        body.push(Item::Label(Label(label)));
        body.push(Item::Inst(
            Inst::new(Op::s_sleep, &[], &[]).with_offset(label as i32),
        ));
        body.push(Item::Branch {
            op: Op::s_cbranch_scc0,
            target: Label(goal(label)),
        });
        body.extend(vec![Item::Inst(Inst::new(Op::s_nop, &[], &[])); 2500]);
    }
    let module = module(
        chip,
        System::Hsa(6),
        vec![function("f", Role::Callable, body)],
    );
    let text = section(&object(&module).unwrap(), ".text").unwrap();
    assert!(text == section(&assembled(&module), ".text").unwrap());
    let inst = |at: usize| decode(&chip, &text[at..]).unwrap().inst;
    let jump =
        |at: usize| at.wrapping_add_signed(4 + 4 * inst(at).modifiers.offset as i16 as isize);
    let (mut at, mut label) = (0, 0);
    while label < LABELS {
        if inst(at).op == Op::s_cbranch_scc0 {
            let mut target = jump(at);
            while inst(target).op == Op::s_branch {
                target = jump(target);
            }
            assert_eq!(
                (inst(target).op, inst(target).modifiers.offset),
                (Op::s_sleep, goal(label) as i32)
            );
            label += 1;
        }
        at = if inst(at).op == Op::s_branch {
            jump(at)
        } else {
            at + 4
        };
    }
}

#[test]
fn what_cannot_be_loaded_is_refused() {
    let chip = Chip::GFX942;
    let greedy = Kernel {
        resources: Resources {
            lds_size: 70_000,
            ..Resources::default()
        },
        ..Kernel::default()
    };
    let reference = Item::Address {
        sgpr: 0,
        symbol: SymbolId(1),
        offset: 0,
        got: false,
    };
    let outside = symbol(
        "outside",
        Linkage::Global,
        Visibility::Hidden,
        Definition::External,
    );
    let kernel = |kernel| function("k", Role::Kernel(Box::new(kernel)), Vec::new());
    for (symbols, message) in [
        (
            vec![kernel(greedy)],
            "`k`: it needs 70000 bytes of LDS, and gfx942 has 65536",
        ),
        (
            vec![function("f", Role::Callable, vec![reference]), outside],
            "`outside`: it is not defined",
        ),
        (
            vec![
                kernel(Kernel::default()),
                function("k.kd", Role::Callable, Vec::new()),
            ],
            "`k.kd`: a kernel's descriptor has this name",
        ),
    ] {
        assert_eq!(
            code_object(&module(chip, System::Hsa(6), symbols))
                .unwrap_err()
                .0,
            message
        );
    }
}
