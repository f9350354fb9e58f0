//! An expression over plain numbers. It holds nothing that a user named.
//!
//! Arithmetic is on integers, f32 and f64 alone. A bool is a u8 of 0 or 1, a complex number is two nodes, and halves
//! are only cast.

use crate::base::dtype::DType;
use crate::base::record::Record;

macro_rules! functions {
    ($Enum:ident { $($variant:ident $name:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $Enum { $($variant),* }

        impl $Enum {
            /// NumPy's name for it, and that of `expression/functions.cuh`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

functions!(Unary {
    Negative "negative",
    Absolute "absolute",
    Invert "invert",
    Floor "floor",
    Ceil "ceil",
    Trunc "trunc",
    Rint "rint",
    Sqrt "sqrt",
    Cbrt "cbrt",
    Exp "exp",
    Exp2 "exp2",
    Expm1 "expm1",
    Log "log",
    Log2 "log2",
    Log10 "log10",
    Log1p "log1p",
    Sin "sin",
    Cos "cos",
    Tan "tan",
    Arcsin "arcsin",
    Arccos "arccos",
    Arctan "arctan",
    Sinh "sinh",
    Cosh "cosh",
    Tanh "tanh",
    Arcsinh "arcsinh",
    Arccosh "arccosh",
    Arctanh "arctanh",
    Erf "erf",
});

// Among integers, `divide` and `fmod` truncate, and give 0 for a divisor of 0.
functions!(Binary {
    Add "add",
    Subtract "subtract",
    Multiply "multiply",
    Divide "divide",
    Fmod "fmod",
    FloorDivide "floor_divide",
    Remainder "remainder",
    Power "power",
    Minimum "minimum",
    Maximum "maximum",
    Less "less",
    LessEqual "less_equal",
    Equal "equal",
    NotEqual "not_equal",
    And "bitwise_and",
    Or "bitwise_or",
    Xor "bitwise_xor",
    LeftShift "left_shift",
    RightShift "right_shift",
    Arctan2 "arctan2",
    Hypot "hypot",
    Copysign "copysign",
});

impl Binary {
    pub fn compares(self) -> bool {
        matches!(self, Self::Less | Self::LessEqual | Self::Equal | Self::NotEqual)
    }
}

/// A node's place in its graph.
pub type Id = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// A leaf of the arguments, which are numbered on from one argument to the next.
    Input(u32),
    /// The bits of a number.
    Literal(u64),
    /// One of the graph's constants.
    Constant(u32),
    Cast(Id),
    Unary(Unary, Id),
    Binary(Binary, [Id; 2]),
    /// The second if the first is not 0, else the third.
    Select([Id; 3]),
}

impl Step {
    pub fn operands(&self) -> &[Id] {
        match self {
            Self::Input(_) | Self::Literal(_) | Self::Constant(_) => &[],
            Self::Cast(operand) | Self::Unary(_, operand) => std::slice::from_ref(operand),
            Self::Binary(_, operands) => operands,
            Self::Select(operands) => operands,
        }
    }

    fn renumbered(self, new: impl Fn(Id) -> Id) -> Self {
        match self {
            Self::Input(_) | Self::Literal(_) | Self::Constant(_) => self,
            Self::Cast(operand) => Self::Cast(new(operand)),
            Self::Unary(function, operand) => Self::Unary(function, new(operand)),
            Self::Binary(function, operands) => Self::Binary(function, operands.map(new)),
            Self::Select(operands) => Self::Select(operands.map(new)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub step: Step,
    pub dtype: DType,
}

/// A function from records to a record. Only a `Tracer` makes one, so its types agree.
#[derive(Clone, Debug)]
pub struct Graph {
    /// Of each argument.
    pub(crate) input: Record,
    pub(crate) output: Record,
    /// Each comes after its operands.
    pub(crate) nodes: Vec<Node>,
    /// The node of each leaf of the output.
    pub(crate) results: Vec<Id>,
    /// The bits of the numbers that may change with no new kernel.
    pub(crate) constants: Vec<u64>,
    fingerprint: [u64; 2],
}

/// Hands what is hashed to BLAKE3, so that two graphs never share a kernel by chance.
struct Bytes(Vec<u8>);

impl std::hash::Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}

/// Two words that differ for values that differ.
pub fn fingerprint_of(value: impl std::hash::Hash) -> [u64; 2] {
    let mut bytes = Bytes(Vec::with_capacity(512));
    value.hash(&mut bytes);
    let hash = blake3::hash(&bytes.0);
    [0, 1].map(|word| u64::from_le_bytes(hash.as_bytes().as_chunks().0[word]))
}

impl Graph {
    /// Keeps only the nodes that the results need.
    pub(crate) fn new(input: Record, output: Record, all: &[Node], results: &[Id], constants: Vec<u64>) -> Self {
        let mut is_needed = vec![false; all.len()];
        results.iter().for_each(|&id| is_needed[id as usize] = true);
        for (id, node) in all.iter().enumerate().rev() {
            if is_needed[id] {
                node.step.operands().iter().for_each(|&operand| is_needed[operand as usize] = true);
            }
        }
        let (mut nodes, mut places) = (Vec::new(), vec![0; all.len()]);
        for (id, node) in all.iter().enumerate().filter(|(id, _)| is_needed[*id]) {
            places[id] = nodes.len() as Id;
            nodes.push(Node { step: node.step.renumbered(|operand| places[operand as usize]), ..*node });
        }
        let results = Vec::from_iter(results.iter().map(|&id| places[id as usize]));
        let fingerprint = fingerprint_of((&input, &output, &nodes, &results, constants.len()));
        Self { input, output, nodes, results, constants, fingerprint }
    }

    /// Equal for graphs that differ at most in the values of their constants.
    pub(crate) fn fingerprint(&self) -> [u64; 2] {
        self.fingerprint
    }

    pub fn output(&self) -> &Record {
        &self.output
    }
}
