//! Computes the metrics of a batch of spans. They are deltas, since each process lives only briefly.

use opentelemetry_proto::tonic::{
    common::v1::KeyValue,
    metrics::v1::{AggregationTemporality, Histogram, HistogramDataPoint, Metric, metric::Data},
    trace::v1::Span,
};
use serde_json::json;

use crate::attributes::{attributes, number};

/// The attributes of a span that its measurements keep.
const DIMENSIONS: [&str; 4] =
    ["gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.request.model", "error.type"];
/// The conventions give each histogram this many bounds, in a geometric series.
const BOUNDS: i32 = 14;

/// A value, the span that it comes from, and any further attributes.
type Measurement<'s> = (f64, &'s Span, Vec<KeyValue>);

pub fn of(spans: &[Span]) -> Vec<Metric> {
    let calls = || {
        spans
            .iter()
            .filter(|span| span.attributes.iter().any(|it| it.key == "gen_ai.request.model"))
    };
    let seconds = calls()
        .map(|it| ((it.end_time_unix_nano - it.start_time_unix_nano) as f64 / 1e9, it, Vec::new()));
    let tokens = calls().flat_map(|span| {
        ["input", "output"].into_iter().filter_map(move |kind| {
            let count = number(&span.attributes, &format!("gen_ai.usage.{kind}_tokens"))?;
            Some((count, span, attributes(json!({ "gen_ai.token.type": kind }))))
        })
    });
    let dollars =
        calls().filter_map(|it| Some((number(&it.attributes, "cas.usage.usd")?, it, Vec::new())));
    let all = [
        histogram("gen_ai.client.operation.duration", "s", (0.01, 2.0), seconds),
        histogram("gen_ai.client.token.usage", "{token}", (1.0, 4.0), tokens),
        histogram("cas.client.cost", "{USD}", (0.001, 2.0), dollars),
    ];
    all.into_iter().flatten().collect()
}

fn histogram<'s>(
    name: &str,
    unit: &str,
    (first_bound, factor): (f64, f64),
    measurements: impl Iterator<Item = Measurement<'s>>,
) -> Option<Metric> {
    let bounds = Vec::from_iter((0..BOUNDS).map(|power| first_bound * factor.powi(power)));
    let mut points: Vec<HistogramDataPoint> = Vec::new();
    for (value, span, more) in measurements {
        let kept = span.attributes.iter().filter(|it| DIMENSIONS.contains(&it.key.as_str()));
        let attributes = Vec::from_iter(kept.cloned().chain(more));
        let at = points.iter().position(|it| it.attributes == attributes).unwrap_or_else(|| {
            points.push(HistogramDataPoint {
                attributes,
                // From the end of its first call, so that it does not overlap the batch before.
                start_time_unix_nano: span.end_time_unix_nano - 1,
                bucket_counts: vec![0; bounds.len() + 1],
                explicit_bounds: bounds.clone(),
                ..Default::default()
            });
            points.len() - 1
        });
        let point = &mut points[at];
        point.bucket_counts[bounds.partition_point(|bound| *bound < value)] += 1;
        (point.count, point.time_unix_nano) = (point.count + 1, span.end_time_unix_nano);
        *point.sum.get_or_insert(0.0) += value;
    }
    (!points.is_empty()).then(|| {
        let histogram = Histogram {
            data_points: points,
            aggregation_temporality: AggregationTemporality::Delta.into(),
        };
        Metric {
            name: name.into(),
            unit: unit.into(),
            data: Some(Data::Histogram(histogram)),
            ..Default::default()
        }
    })
}
