//! The results as a picture.

/// Horizontal bars on a logarithmic scale, which start at a ratio of 1 so that losses point left.
pub(crate) fn speedups(rows: &[(&str, f64)]) -> String {
    const TOP: usize = 56;
    const ROW: usize = 22;
    let x = |ratio: f64| 230.0 + 95.0 * ratio.clamp(0.5, 16.0).log2();
    let bottom = TOP + ROW * rows.len();
    let mut parts = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{}" font-family="sans-serif" font-size="13">"#, bottom + 12),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        r#"<text x="12" y="22" font-size="15" font-weight="bold">Speed against the fastest OpenCL CPU runtime on each kernel</text>"#.to_owned(),
    ];
    for ratio in [0.5, 1.0, 2.0, 4.0, 8.0, 16.0] {
        let (at, colour) = (x(ratio), if ratio == 1.0 { "#333" } else { "#ddd" });
        parts.push(format!(
            r#"<line x1="{at}" x2="{at}" y1="{}" y2="{bottom}" stroke="{colour}"/>"#,
            TOP - 4
        ));
        parts.push(format!(
            r##"<text x="{at}" y="{}" text-anchor="middle" fill="#555">{ratio}×</text>"##,
            TOP - 10
        ));
    }
    for (index, &(name, ratio)) in rows.iter().enumerate() {
        let (y, colour) = (TOP + ROW * index, if ratio >= 1.0 { "#2b6cb0" } else { "#c05621" });
        let (left, right) = (x(ratio.min(1.0)), x(ratio.max(1.0)));
        parts.push(format!(r#"<text x="12" y="{}">{name}</text>"#, y + 13));
        parts.push(format!(
            r#"<rect x="{left:.1}" y="{y}" width="{:.1}" height="16" fill="{colour}"/>"#,
            right - left
        ));
        parts.push(format!(r#"<text x="{:.1}" y="{}">{ratio:.2}</text>"#, right + 6.0, y + 13));
    }
    parts.join("\n") + "\n</svg>\n"
}
