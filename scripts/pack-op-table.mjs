// Writes ops' signatures in the form that src/proto/op-def.ts reads. Two strings are the quickest thing to load.

const partOf = ({ name, ...rest }) => JSON.stringify(rest) + name;
const jsonOf = (part) => part.slice(0, part.lastIndexOf('}') + 1);

export function packOpTable(ops) {
  const parts = [...new Set(ops.flatMap((op) => [...op.inputs, ...op.outputs, ...op.attrs].map(partOf)))].sort();
  const numbers = new Map(parts.map((part, index) => [part, index.toString(36)]));
  const lines = ops.map(({ name, inputs, outputs, attrs, stateful }) => {
    const lists = [inputs, outputs, attrs].map((list) => list.map((item) => numbers.get(partOf(item))).join());
    return [name, ...lists, ...(stateful ? ['s'] : [])].join(' ');
  });
  const shortened = parts.map((part, i) =>
    i && jsonOf(parts[i - 1]) === jsonOf(part) ? part.slice(jsonOf(part).length) : part,
  );
  return { table: lines.join('\n'), parts: shortened.join('\n') };
}
