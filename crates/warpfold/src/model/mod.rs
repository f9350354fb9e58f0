//! Element types, operators, layouts, segments and errors. Nothing here knows a back end.

pub mod array;
pub mod axes;
pub mod bins;
pub mod device;
pub mod dots;
pub mod dtype;
pub mod error;
pub mod expression;
pub mod grouping;
pub mod job;
pub mod join;
pub mod layout;
pub mod linspace;
pub mod matrix;
pub mod number;
pub mod offsets;
pub mod operator;
pub mod picks;
pub mod record;
pub mod scan;
pub mod segments;
pub mod spread;
pub mod survey;
pub mod tally;
