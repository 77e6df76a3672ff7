dimensions:
  dim:
    source: {table: src}
    key: [id]
    columns:
      label: {change: overwrite}
    missing: close
facts:
  sales:
    source: {table: src_sales}
    key: [n]
    at: sold
    dimensions:
      dim_key: {dimension: dim, match: [id], unmatched: infer}
