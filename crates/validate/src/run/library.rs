//! The C library, whose names have a meaning although the module does not define them.

use super::Run;
use super::calls::Call;
use crate::Result;
use crate::integer::count_zeros;
use crate::value::{Kind, Lane, Lanes, kinds};
use ferrocast_ir::{AttributeKind, Intrinsic};

const NAMES: &str = "abs access acos acosh aligned_alloc asin asinh atan atan2 atanh atoi atol atoll \
    bcmp bcopy bzero cabs calloc cbrt ceil copysign cos cosh erf exit exp exp10 exp2 expm1 fabs fdim \
    ffs ffsl ffsll floor fls flsl flsll fma fmax fmin fmod fprintf fputc fputs fread free frexp fwrite \
    hypot ilogb isascii isdigit labs ldexp llabs log log10 log1p log2 logb malloc memalign memccpy \
    memchr memcmp memcpy memmove mempcpy memrchr memset modf nan nearbyint nextafter pow printf putc \
    putchar puts realloc reallocf remainder remquo rint round roundeven sin sinh snprintf sprintf \
    sqrt stpcpy stpncpy strcat strchr strcmp strcpy strcspn strdup strlcat strlcpy strlen strncat \
    strncmp strncpy strndup strnlen strpbrk strrchr strspn strstr strtol strtoll strtoul strtoull tan \
    tanh toascii trunc valloc wcslen";

/// Whether a compiler may know what a function of this name does.
pub fn is_reserved(name: &str) -> bool {
    let is_listed = |name: &str| NAMES.split(' ').any(|listed| listed == name);
    let is_internal = ["__", "_Zn", "_Zd"]
        .iter()
        .any(|start| name.starts_with(start));
    is_internal || is_listed(name) || name.strip_suffix(['f', 'l']).is_some_and(is_listed)
}

impl Run<'_> {
    /// The functions that only compute, and never set `errno`.
    pub(super) fn library_call(&mut self, call: &Call) -> Result<Option<Lanes>> {
        let attributes = &self.module.attributes;
        let is_own = call
            .lists
            .iter()
            .any(|&list| attributes.has_function(list, AttributeKind::NoBuiltin));
        let ([argument], false) = (&call.arguments[..], is_own || self.world.arch.is_gpu()) else {
            return Ok(None);
        };
        let (from, to) = (
            kinds(self.module, call.types[0])?,
            kinds(self.module, call.inst.ty)?,
        );
        let (&[from], &[to], &[lane]) = (&from[..], &to[..], &argument[..]) else {
            return Ok(None);
        };
        let result = match (call.name.as_str(), from, to) {
            ("ffs" | "ffsl" | "ffsll", Kind::Integer(32 | 64), Kind::Integer(32)) => {
                let position = (count_zeros(lane.bits, false) + lane.bits.like(1)).zext(32);
                Lane::computed(
                    lane.bits.is_nonzero().select(position, position.like(0)),
                    &[lane],
                )
            }
            ("fabs" | "fabsf" | "fabsl", Kind::Float(_), _) if from == to => {
                self.scalar_intrinsic(Intrinsic::FAbs, call.inst.flags, (from, to), &[lane])
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![result]))
    }
}
