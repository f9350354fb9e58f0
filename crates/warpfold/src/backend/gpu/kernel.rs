//! Describes one instance of a kernel template: its type arguments, its policy and its parameters.
//!
//! A launcher describes its kernel in a closure. That runs on every call, to pack the parameters and make a short key.
//! If the key is new it runs once more, and the same calls then write the C++ text, so the two cannot disagree:
//!
//! ```text
//! kernel.array("keys", &keys, access);    struct Policy { static constexpr int THREADS = 256; };
//! kernel.constant("THREADS", 256);        using Kernel = wf::CountChanges<wf::Dense<wf::u32>, Policy>;
//! kernel.number("count", keys.count());   static_assert(WF_OFFSET(Kernel::Params, count) == 8);
//! ```
//!
//! Every parameter is made of 64-bit words, so there is no padding to mirror.

use std::fmt::Write;

use smallvec::SmallVec;

use super::access::{Access, Form};
use super::driver::Grid;
use crate::base::dtype::DType;
use crate::base::error::{Result, error};
use crate::base::raw_array::RawArray;
use crate::base::record::{Value, Word};

/// A struct template in a header of its own. Its static members are kernels that share one `Params`, unless it is
/// [`nested`](Kernel::nested) in another.
pub struct Template {
    pub header: &'static str,
    pub name: &'static str,
}

/// One kernel of a template.
#[derive(Clone, Copy)]
pub struct Entry {
    pub name: &'static str,
    pub threads: u32,
    /// How many blocks a multiprocessor should be able to hold, which bounds the registers.
    pub resident: u32,
    /// Whether its launches say how much shared memory it gets.
    pub sizes_shared: bool,
}

impl Entry {
    pub const fn new(name: &'static str, threads: usize, resident: usize) -> Self {
        Self { name, threads: threads as u32, resident: resident as u32, sizes_shared: false }
    }

    pub fn with_sized_shared(self) -> Self {
        Self { sizes_shared: true, ..self }
    }

    /// A grid of at least so many threads.
    pub fn cover(&self, threads: usize) -> Result<Grid> {
        self.grid(threads.div_ceil(self.threads as usize))
    }

    pub fn grid(&self, blocks: usize) -> Result<Grid> {
        let blocks =
            i32::try_from(blocks).map_err(|_| error!(Value, "the input needs 2^31 blocks or more: split it"))?;
        Ok(Grid { blocks: blocks as u32, threads: self.threads, shared_bytes: 0 })
    }
}

/// Tells instances apart, at less cost than their text.
pub type Key = SmallVec<[u64; 32]>;

/// A kernel's `Params`, as its launch takes them.
#[derive(Default)]
pub struct Params {
    pub words: SmallVec<[Word; 32]>,
    /// The words that hold addresses, and so may point into scratch that is yet to be found.
    pub addresses: SmallVec<[u16; 12]>,
}

#[derive(Default)]
struct Text {
    definitions: String,
    arguments: Vec<String>,
    policy: String,
    assertions: String,
    /// The path of the nested struct whose members are being added.
    path: String,
}

/// An instance that is being described.
pub struct Kernel {
    pub key: Key,
    pub params: Params,
    text: Option<Box<Text>>,
}

impl Kernel {
    pub fn new(template: &'static Template, entries: &[Entry]) -> Self {
        let mut key = Key::from_slice(&[std::ptr::from_ref(template) as u64]);
        for entry in entries {
            key.extend([entry.name.as_ptr() as u64, u64::from(entry.threads) << 32 | u64::from(entry.resident)]);
        }
        Self { key, params: Params::default(), text: None }
    }

    /// The C++ text of the instance that `describe` describes.
    pub fn source(template: &'static Template, entries: &[Entry], describe: &dyn Fn(&mut Self)) -> String {
        let mut kernel = Self { text: Some(Box::default()), ..Self::new(template, entries) };
        describe(&mut kernel);
        let Text { definitions, mut arguments, policy, assertions, .. } = *kernel.text.unwrap_or_default();
        let mut text = format!("#include \"warpfold/{}.cuh\"\n{definitions}", template.header);
        if !policy.is_empty() {
            _ = writeln!(text, "struct Policy {{\n{policy}}};");
            arguments.push("Policy".into());
        }
        _ = write!(text, "using Kernel = wf::{}<{}>;\n{assertions}", template.name, arguments.join(", "));
        _ = writeln!(text, "static_assert(sizeof(Kernel::Params) == {});", 8 * kernel.params.words.len());
        for Entry { name, threads, resident, .. } in entries {
            _ = writeln!(text, "WF_ENTRY(Kernel, {name}, {threads}, {resident})");
        }
        text
    }

    /// Adds the template's next type argument. `name` spells it, after adding any definitions that it needs, and `key`
    /// must differ wherever that text would.
    pub fn type_argument(
        &mut self,
        key: impl IntoIterator<Item = u64>,
        name: impl FnOnce(&mut String) -> String,
    ) -> &mut Self {
        self.key.extend(key);
        if let Some(text) = &mut self.text {
            let name = name(&mut text.definitions);
            text.arguments.push(name);
        }
        self
    }

    /// Adds an instance of another `template` as both the next type argument and the next member. `describe` adds its
    /// own type arguments and members.
    pub fn nested(&mut self, name: &str, template: &'static Template, describe: impl FnOnce(&mut Self)) -> &mut Self {
        let marks = self.text.as_mut().map(|text| {
            let marks = (text.arguments.len(), text.path.len());
            _ = writeln!(text.definitions, "#include \"warpfold/{}.cuh\"", template.header);
            _ = write!(text.path, "{name}.");
            marks
        });
        self.key.push(std::ptr::from_ref(template) as u64);
        describe(self);
        if let (Some(text), Some((arguments, path))) = (&mut self.text, marks) {
            let own = text.arguments.split_off(arguments).join(", ");
            text.arguments.push(format!("wf::{}<{own}>", template.name));
            text.path.truncate(path);
        }
        self
    }

    /// Adds an element type as the next type argument.
    pub fn dtype(&mut self, dtype: DType) -> &mut Self {
        self.type_argument([dtype as u64], |_| dtype.cpp().into())
    }

    /// Adds a member to `Policy`, the template's last argument.
    pub fn constant(&mut self, name: &str, value: impl Into<usize>) -> &mut Self {
        let value = value.into();
        self.key.push(value as u64);
        if let Some(text) = &mut self.text {
            _ = writeln!(text.policy, "static constexpr int {name} = {value};");
        }
        self
    }

    /// Starts the next member of `Params`, which may be a path such as `tiling.tiles`.
    pub fn member(&mut self, name: &str) -> &mut Params {
        if let Some(text) = &mut self.text {
            let (offset, path) = (8 * self.params.words.len(), &text.path);
            _ = writeln!(text.assertions, "static_assert(WF_OFFSET(Kernel::Params, {path}{name}) == {offset});");
        }
        &mut self.params
    }

    /// Adds an array as both the next type argument and the next member.
    pub fn array(&mut self, name: &str, array: &RawArray, access: Access) -> &mut Self {
        self.member(name).array(array, access);
        self.type_argument([access.code()], |_| access.to_string())
    }

    /// Adds a list of offsets, ids or indices, as [`array`](Self::array) does.
    pub fn list(&mut self, name: &str, list: &RawArray) -> &mut Self {
        self.array(name, list, Access::for_list(list))
    }

    pub fn number(&mut self, name: &str, number: impl Into<usize>) -> &mut Self {
        self.member(name).number(number.into());
        self
    }

    pub fn address(&mut self, name: &str, address: usize) -> &mut Self {
        self.member(name).address(address);
        self
    }

    /// Adds a `wf::Argument` of the type that floats of `dtype` are computed in.
    pub fn float(&mut self, name: &str, dtype: DType, value: f64) -> &mut Self {
        let bits = if dtype == DType::F64 { value.to_bits() } else { (value as f32).to_bits().into() };
        self.number(name, bits as usize)
    }

    pub fn value(&mut self, name: &str, value: &Value) -> &mut Self {
        self.member(name).words.extend_from_slice(value.words());
        self
    }

    pub fn divisor(&mut self, name: &str, value: usize) -> &mut Self {
        self.member(name).divisor(value);
        self
    }
}

impl Params {
    pub fn number(&mut self, number: usize) {
        self.words.push(Word::new(number as u64));
    }

    pub fn address(&mut self, address: usize) {
        self.addresses.push(self.words.len() as u16);
        self.number(address);
    }

    /// Adds a `wf::Divisor`, which is exact for dividends under 2^63 (Granlund and Montgomery, 1994).
    pub fn divisor(&mut self, value: usize) {
        let shift = value.next_power_of_two().ilog2();
        let magic = (1u128 << (63 + shift)).div_ceil(value.max(1) as u128);
        [value, magic as usize, shift as usize].into_iter().for_each(|number| self.number(number));
    }

    pub fn array(&mut self, array: &RawArray, access: Access) {
        self.address(array.address);
        match access.form {
            Form::Counted | Form::Dense => {}
            Form::Shifted => self.number(array.count()),
            Form::Strided { .. } => {
                let mut spanned = 0usize;
                for axis in array.layout.0.iter().rev() {
                    self.divisor(axis.len);
                    self.number((axis.stride as usize).wrapping_sub(spanned));
                    spanned = (axis.stride as usize).wrapping_mul(axis.len);
                }
            }
        }
    }
}
