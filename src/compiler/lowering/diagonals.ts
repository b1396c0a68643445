// The main diagonal of matrices.
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo, expanded, withLayout } from '../primitives/view.js';
import { defineLowering, type LoweringContext } from './lowering.js';
import type { Operand } from './operand.js';

function requireMain({ ints }: LoweringContext<unknown>, band: Operand | undefined): void {
  if (band && ints(band).some(Boolean)) throw new Refusal('it is not the main diagonal');
}

function withDiagonal(g: PrimitiveGraph, matrices: View, diagonal: View): View {
  const [rows, columns] = matrices.shape.slice(-2);
  const isOn = g.map('equalInt', expanded(g.sequence(rows), 1), g.sequence(columns));
  return g.map('select', isOn, expanded(diagonal, diagonal.shape.length - Number(columns <= rows)), matrices);
}

defineLowering(['MatrixDiagPart', 'MatrixDiagPartV2', 'MatrixDiagPartV3'], {
  lower(context, [x, band]) {
    requireMain(context, band);
    const matrices = context.view(x);
    const [down, across] = matrices.strides.slice(-2);
    return [withLayout(matrices, context.outputShape(), [...matrices.strides.slice(0, -2), down + across])];
  },
});

defineLowering(['MatrixDiag', 'MatrixDiagV2', 'MatrixDiagV3'], {
  lower(context, [diagonal, band, , , padding]) {
    const { graph, view, outputShape } = context;
    requireMain(context, band);
    return [withDiagonal(graph, broadcastTo(padding ? view(padding) : graph.int(0), outputShape()), view(diagonal))];
  },
});

defineLowering(['MatrixSetDiag', 'MatrixSetDiagV2', 'MatrixSetDiagV3'], {
  lower(context, [x, diagonal, band]) {
    requireMain(context, band);
    return [withDiagonal(context.graph, context.view(x), context.view(diagonal))];
  },
});
