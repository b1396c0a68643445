// Matrix products and convolutions. A workgroup stages slices of both factors in its shared memory, and each thread
// sums a block of four columns by four or eight rows in its registers. A convolution's windows are only addresses.
import { factorsOf, volumeOf, type Axis } from '../../codegen/kernels/nest.js';
import { range } from '../../core/shape.js';
import { stepsOf, type Strategy, type TermWriter } from './terms.js';

/** Rows and columns come in quads, each one `vec4f`. */
const QUAD = 4;
/** With fewer, too little of a factor is used twice to repay staging it. */
const LEAST_SIDE = 8;
const LEAST_DEPTH = 4;
const SLICE_DEPTH = 16;
const ENOUGH_WORKGROUPS = 64;
/** For columns and for rows: the threads along that side, and the quads that each has. The largest comes first. */
const TILES = [
  { columns: 16, rows: 8, rowQuads: 2 },
  { columns: 8, rows: 16, rowQuads: 2 },
  { columns: 8, rows: 8, rowQuads: 1 },
  { columns: 4, rows: 16, rowQuads: 1 },
  { columns: 16, rows: 4, rowQuads: 1 },
  { columns: 2, rows: 32, rowQuads: 1 },
] as const;

type Tile = (typeof TILES)[number];

/** One factor: the axes that it alone runs along, and how many quads of them a tile has. */
interface Side {
  readonly name: 'row' | 'column';
  readonly slot: number;
  readonly axes: readonly Axis[];
  readonly quads: number;
}

const tilesAlong = (count: number, quads: number): number => Math.ceil(count / (QUAD * quads));

/** Weighs the padding of a tile against what it reuses, and against leaving the GPU idle. */
function chooseTile(batches: number, rows: number, columns: number): Tile {
  const costOf = (tile: Tile): number => {
    const [height, width] = [tile.rows * tile.rowQuads, tile.columns];
    const workgroups = batches * tilesAlong(rows, height) * tilesAlong(columns, width);
    return Math.max(workgroups, ENOUGH_WORKGROUPS) * (height * width + 2 * (height + width));
  };
  return TILES.reduce((best, tile) => (costOf(tile) < costOf(best) ? tile : best));
}

/** How a workgroup copies one slice of a factor. A thread copies whole quads, since parts of one cannot be shared. */
function staging(
  writer: TermWriter,
  { name, slot, axes, quads }: Side,
  { batch, position, depth, threads }: { batch: Axis[]; position: Axis[]; depth: number; threads: number },
): { declarations: string; prepare: string; copy: string } {
  // Neighbouring threads go the way that memory does. One quad of padding keeps them in different banks.
  const isDepthFirst = Math.abs(position.at(-1)!.strides[slot]) === 1;
  const turns = range(Math.ceil((quads * depth) / threads)).map((turn) => {
    const item = `(thread + ${turn * threads}u)`;
    const [quad, level] = isDepthFirst
      ? [`${item} / ${depth}u`, `${item} % ${depth}u`]
      : [`${item} % ${quads}u`, `${item} / ${quads}u`];
    const starts = `${name}Starts${turn}`;
    const copy = `${name}Slice[${level}][${quad}] = ${name}Quad(${starts}, first + ${level});`;
    return {
      prepare: `let ${starts} = ${name}Starts(batch, ${name}Tile + ${quad} * ${QUAD}u);`,
      copy: (turn + 1) * threads > quads * depth ? `if (${item} < ${quads * depth}u) { ${copy} }` : copy,
    };
  });
  const forQuad = (write: (i: number) => string): string => range(QUAD).map(write).join(', ');
  const zeroPastTheEnd = `if (position >= ${volumeOf(position)}u) { return vec4f(); }`;
  return {
    declarations: `
var<workgroup> ${name}Slice: array<array<vec4f, ${quads + Number(isDepthFirst)}>, ${depth}>;
fn ${name}Start(batch: u32, index: u32) -> u32 {
let ${name} = min(index, ${volumeOf(axes) - 1}u);
return ${writer.address(slot, { batch, [name]: axes })};
}
fn ${name}Starts(batch: u32, index: u32) -> vec4u { return vec4u(${forQuad((i) => `${name}Start(batch, index + ${i}u)`)}); }
fn ${name}Quad(origins: vec4u, position: u32) -> vec4f {
${volumeOf(position) % depth ? zeroPastTheEnd : ''}
let at = origins${stepsOf('position', position, slot)};
return bitcast<vec4f>(vec4u(${forQuad((i) => writer.element(slot, `at[${i}]`))}));
}`,
    prepare: turns.map((turn) => turn.prepare).join('\n'),
    copy: turns.map((turn) => turn.copy).join('\n'),
  };
}

/** Undefined unless the nest sums a product in which both factors are used many times. */
export function tiledProduct(writer: TermWriter): Strategy | undefined {
  const { nest } = writer;
  const factors = factorsOf(nest);
  if (!factors || nest.terms.some((term) => term.op === 'load' && factors.includes(term.slot) && term.offset))
    return undefined;
  const [kept, position] = [false, true].map((wanted) => nest.axes.filter((axis) => axis.reduced === wanted));
  const ownAxes = (slot: number, other: number): Axis[] =>
    kept.filter(({ strides }) => strides[slot] !== 0 && strides[other] === 0);
  // Columns are where the results lie side by side.
  const [left, right] = ownAxes(factors[0], factors[1]).includes(kept.at(-1)!) ? factors.toReversed() : factors;
  const [row, column] = [ownAxes(left, right), ownAxes(right, left)];
  const batch = kept.filter((axis) => !row.includes(axis) && !column.includes(axis));
  const [batches, rows, columns, terms] = [batch, row, column, position].map(volumeOf);
  if (Math.min(rows, columns) < LEAST_SIDE || terms < LEAST_DEPTH) return undefined;

  const tile = chooseTile(batches, rows, columns);
  const [threads, depth] = [tile.columns * tile.rows, Math.min(SLICE_DEPTH, terms)];
  const sides: Side[] = [
    { name: 'row', slot: left, axes: row, quads: tile.rows * tile.rowQuads },
    { name: 'column', slot: right, axes: column, quads: tile.columns },
  ];
  const [down, across] = sides.map(({ axes, quads }) => tilesAlong(volumeOf(axes), quads));
  const stagings = sides.map((side) => staging(writer, side, { batch, position, depth, threads }));
  const all = (part: 'declarations' | 'prepare' | 'copy'): string => stagings.map((one) => one[part]).join('\n');
  const block = range(QUAD * tile.rowQuads);
  return {
    name: `in tiles of ${sides.map(({ quads }) => QUAD * quads).join('x')}`,
    threads,
    workgroups: batches * down * across,
    declarations: `${all('declarations')}\n${writer.finishFunction({ batch, row, column }, 'f32')}`,
    body: `
let batch = workgroup / ${down * across}u;
let rowTile = workgroup / ${across}u % ${down}u * ${QUAD * sides[0].quads}u;
let columnTile = workgroup % ${across}u * ${QUAD * sides[1].quads}u;
let ownRow = thread / ${tile.columns}u * ${tile.rowQuads}u;
let ownColumn = thread % ${tile.columns}u;
${all('prepare')}
${block.map((i) => `var sum${i} = vec4f();`).join('\n')}
for (var first = 0u; first < ${terms}u; first += ${depth}u) {
${all('copy')}
workgroupBarrier();
for (var level = 0u; level < ${depth}u; level++) {
let right = columnSlice[level][ownColumn];
${range(tile.rowQuads)
  .map((i) => `let left${i} = rowSlice[level][ownRow + ${i}u];`)
  .join('\n')}
${block.map((i) => `sum${i} = fma(vec4f(left${Math.floor(i / QUAD)}[${i % QUAD}]), right, sum${i});`).join('\n')}
}
workgroupBarrier();
}
var sums = array(${block.map((i) => `sum${i}`).join(', ')});
for (var i = 0u; i < ${block.length}u; i++) {
let row = rowTile + ownRow * ${QUAD}u + i;
for (var j = 0u; j < ${QUAD}u; j++) {
let column = columnTile + ownColumn * ${QUAD}u + j;
if (row < ${rows}u && column < ${columns}u) { finish(batch, row, column, sums[i][j]); }
}
}`,
  };
}
