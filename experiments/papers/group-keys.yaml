paper: Wang, Ramamurthy and Zou, "The Performance of Elliptic Curve Based Group Diffie-Hellman Protocols for Secure Group Communication over Ad Hoc Networks"
notes:
  - Sizes are the paper's formulas. Its ratios are means over all group sizes, and these are for 25.
  - Times are the members' own computing along the longest chain of messages, plus the counted bits at 11 Mbit/s.
forms:
  short:
    repeat: 1
    measure: {}
    without: [{count: 50}, {count: 75}, {count: 100}]
  full:
    repeat: 10
    measure: {}
figures:
  - &size {figure: bytes, unit: kB, scale: 0.001, counted: true, tolerance: 0.01, measure: {count: 25},
      title: "Sent by 25, GDH, level 112", reference: 22.808, where: {scheme: gdh, level: 112}}
  - {<<: *size, title: "Sent by 25, GECDH, level 112", reference: 10.663, where: {scheme: gecdh, level: 112}}
  - {<<: *size, title: "Sent by 25, TGDH, level 112", reference: 15.632, where: {scheme: tgdh, level: 112}}
  - {<<: *size, title: "Sent by 25, TGECDH, level 112", reference: 6.232, where: {scheme: tgecdh, level: 112}}
  - {<<: *size, title: "Sent by 25, GDH, level 160", reference: 45.016, where: {scheme: gdh, level: 160}}
  - {<<: *size, title: "Sent by 25, GECDH, level 160", reference: 14.827, where: {scheme: gecdh, level: 160}}
  - {<<: *size, title: "Sent by 25, TGDH, level 160", reference: 27.664, where: {scheme: tgdh, level: 160}}
  - {<<: *size, title: "Sent by 25, TGECDH, level 160", reference: 7.360, where: {scheme: tgecdh, level: 160}}
  - &ratio {title: "GDH to GECDH, bytes, level 112", reference: 2.2, figure: bytes, unit: times, counted: true,
      measure: {count: 25}, where: {scheme: gdh, level: 112}, over: {where: {scheme: gecdh, level: 112}}}
  - {<<: *ratio, title: "GDH to GECDH, bytes, level 160", reference: 3.1,
      where: {scheme: gdh, level: 160}, over: {where: {scheme: gecdh, level: 160}}}
  - &tree {<<: *ratio, title: "TGDH to TGECDH, bytes, level 112", reference: 1.7,
      where: {scheme: tgdh, level: 112}, over: {where: {scheme: tgecdh, level: 112}},
      why_missed: "The paper's own formula gives these ratios, and not those of its text."}
  - {<<: *tree, title: "TGDH to TGECDH, bytes, level 160", reference: 2.4,
      where: {scheme: tgdh, level: 160}, over: {where: {scheme: tgecdh, level: 160}}}
  - &cross {title: "TGECDH forms faster than GDH from, level 112", reference: 62, unit: members, test: none,
      figure: ideal_ms, where: {scheme: tgecdh, level: 112},
      crossover: {along: member_count, where: {scheme: gdh, level: 112}},
      note: "The first size that was run from which it stays faster, on these nodes; none if it never does.
        The paper's is on a 2.4 GHz Celeron."}
  - {<<: *cross, title: "TGECDH forms faster than GDH from, level 160", reference: 25,
      where: {scheme: tgecdh, level: 160}, crossover: {along: member_count, where: {scheme: gdh, level: 160}}}
  - &leave {title: "A leave from 25, TGDH to GDH, time", reference: 1, unit: times, test: below, counted: true,
      figure: leave_ideal_ms, measure: {count: 25}, where: {scheme: tgdh, level: 160}, over: {where: {scheme: gdh, level: 160}}}
  - {<<: *leave, title: "A leave from 25, TGECDH to GECDH, time",
      where: {scheme: tgecdh, level: 160}, over: {where: {scheme: gecdh, level: 160}}}
