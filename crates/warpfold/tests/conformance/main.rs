//! One suite for every back end: the CPU, the emulated GPU at both warp widths, and a real card if there is one.
//!
//! What needs a missing part is reported as ignored, unless `WARPFOLD_REQUIRE` names the part: `cuda`,
//! `hip`, `nvrtc` or `hiprtc`.

mod axes;
mod back_ends;
mod cases;
mod casts;
mod chunks;
mod collectives;
mod compilers;
mod compounds;
mod customs;
mod errors;
mod expressions;
mod gradients;
mod histogram_cases;
mod histograms;
mod kernel_cache;
mod layouts;
mod naming_cases;
mod namings;
mod oracle;
mod ordered;
mod picks;
mod product_cases;
mod products;
mod random;
mod scan_cases;
mod scans;
mod shapes;
mod slices;
mod statistics;
mod streams;
mod typed;

use back_ends::{BackEnd, Rig};
use libtest_mimic::{Arguments, Trial};
use warpfold::erased::DType;

/// A test's name, which back ends it suits, and its body.
type Fact = (&'static str, fn(BackEnd) -> bool, fn(&Rig) -> warpfold::Result<()>);

type Body = dyn FnOnce(&Rig) -> warpfold::Result<()> + Send;

/// Lists tests as [`Fact`]s, grouped by the back ends that they suit.
macro_rules! facts {
    ($($suits:ident: [$($test:ident),* $(,)?]),* $(,)?) => {
        pub const FACTS: &[crate::Fact] = &[$($((stringify!($test), crate::BackEnd::$suits, $test),)*)*];
    };
}
use facts;

fn is_required(part: &str) -> bool {
    std::env::var("WARPFOLD_REQUIRE").is_ok_and(|parts| parts.split(',').any(|required| required == part))
}

fn main() {
    let mut trials = compilers::trials();
    for back_end in BackEnd::ALL {
        let is_missing = !back_end.is_present() && !is_required("cuda") && !is_required("hip");
        let mut add = |name: &str, test: Box<Body>| {
            let run = move || Ok(test(&Rig::new(back_end)?)?);
            trials.push(Trial::test(format!("{back_end}::{name}"), run).with_ignored_flag(is_missing));
        };
        let lists = [
            axes::FACTS,
            typed::FACTS,
            cases::FACTS,
            chunks::FACTS,
            collectives::FACTS,
            compounds::FACTS,
            customs::FACTS,
            errors::FACTS,
            expressions::FACTS,
            gradients::FACTS,
            histogram_cases::FACTS,
            histograms::FACTS,
            kernel_cache::FACTS,
            naming_cases::FACTS,
            namings::FACTS,
            ordered::FACTS,
            picks::FACTS,
            product_cases::FACTS,
            products::FACTS,
            scan_cases::FACTS,
            scans::FACTS,
            slices::FACTS,
            shapes::FACTS,
            statistics::FACTS,
            streams::FACTS,
        ];
        for &(name, _, test) in lists.concat().iter().filter(|fact| fact.1(back_end)) {
            add(name, Box::new(test));
        }
        for dtype in histograms::real_types() {
            add(
                &format!("histograms_of_{dtype}_around_every_edge_match_a_search"),
                Box::new(move |rig| histograms::match_a_search(rig, dtype)),
            );
        }
        for dtype in DType::ALL {
            add(
                &format!("random_{dtype}_layouts_match_the_oracle"),
                Box::new(move |rig| axes::match_the_oracle(rig, dtype)),
            );
            add(
                &format!("random_{dtype}_jobs_match_the_oracle"),
                Box::new(move |rig| random::match_the_oracle(rig, dtype)),
            );
            add(
                &format!("random_{dtype}_scans_match_the_oracle"),
                Box::new(move |rig| scans::match_the_oracle(rig, dtype)),
            );
            add(
                &format!("casts_from_{dtype}_match_the_oracle"),
                Box::new(move |rig| casts::match_the_oracle(rig, dtype)),
            );
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
