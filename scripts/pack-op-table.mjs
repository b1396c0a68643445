// Writes ops' signatures in the form that src/proto/op-def.ts reads. Two strings are the quickest thing to load.

const partOf = ({ name, ...rest }) => name + JSON.stringify(rest);

export function packOpTable(ops) {
  // Sorted, since that compresses best.
  const parts = [...new Set(ops.flatMap((op) => [...op.inputs, ...op.outputs, ...op.attrs].map(partOf)))].sort();
  const numbers = new Map(parts.map((part, index) => [part, index.toString(36)]));
  const lines = ops.map(({ name, inputs, outputs, attrs, stateful }) => {
    const lists = [inputs, outputs, attrs].map((list) => list.map((item) => numbers.get(partOf(item))).join());
    return [name, ...lists, ...(stateful ? ['s'] : [])].join(' ');
  });
  return { table: lines.join('\n'), parts: parts.join('\n') };
}
