import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isComplex, isFloat } from '../../dist/core/dtype.js';
import { toTensor } from '../../dist/core/literal.js';
import { executeOp, GradientTape } from '../../dist/index.js';
import { findGradient, findOpDef, implementedOps } from '../../dist/kernel/registry.js';
import { pullBack } from '../support/gradients.js';

/** Differentiating through one of these is an error. */
const WITHOUT_GRADIENT = `
  AdjustHue AdjustSaturation AudioSpectrogram Bincount Bitcast BlockLSTMGrad BlockLSTMGradV2 CombinedNonMaxSuppression
  CropAndResizeGradBoxes CropAndResizeGradImage DecodeCSV DenseBincount DenseCountSparseOutput Dequantize
  Dilation2DBackpropFilter Dilation2DBackpropInput Enter Exit ExtractGlimpse ExtractGlimpseV2
  FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient FusedPadConv2D FusedResizeAndPadConv2D
  GRUBlockCellGrad HSVToRGB IgammaGradA InplaceAdd InplaceSub InplaceUpdate LRNGrad LSTMBlockCellGrad ListDiff Lu Merge
  Mfcc NextIteration NonMaxSuppressionV5 ParseExample ParseExampleV2 ParseSequenceExample ParseSequenceExampleV2
  ParseSingleExample ParseSingleSequenceExample PreventGradient QuantizeV2 RaggedBincount RaggedCountSparseOutput
  RaggedFillEmptyRowsGrad RandomGammaGrad ResizeArea SparseAddGrad SparseBincount SparseCountSparseOutput
  SparseFillEmptyRowsGrad SparseReduceMax SparseReduceMaxSparse SparseReduceSumSparse SparseSegmentMeanGradV2
  SparseSegmentSqrtNGradV2 SparseSegmentSumGradV2 SparseSliceGrad SparseSparseMaximum SparseSparseMinimum Switch
  TensorArrayConcatV2 TensorArrayGatherV2 TensorArrayReadV2 TensorArrayScatterV2 TensorArraySplitV2 TensorArrayWriteV2
  Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 XlaDynamicUpdateSlice _SwitchN`;

/** Ops that call functions are differentiated through those functions. */
function mapsFloatsToFloats({ stateful, inputs, outputs, attrs }) {
  const mayBeFloat = (arg) => {
    const dtypes = arg.type
      ? [arg.type]
      : attrs.find(({ name }) => name === (arg.typeAttr ?? arg.typeListAttr)).allowed;
    return !dtypes || dtypes.some((dtype) => isFloat(dtype) || isComplex(dtype));
  };
  const isPure = !stateful && !inputs.some(({ isRef }) => isRef) && !attrs.some(({ type }) => type.includes('func'));
  return isPure && inputs.some(mayBeFloat) && outputs.some(mayBeFloat);
}

test('every stateless op on floats has a gradient, has none by nature, or is listed here', () => {
  const undeclared = implementedOps().filter((op) => mapsFloatsToFloats(findOpDef(op)) && !findGradient(op));
  assert.deepEqual(undeclared, WITHOUT_GRADIENT.trim().split(/\s+/));
});

const table = toTensor([
  [1, 2],
  [3, 5],
  [8, 13],
]);

function gradientOf(op, others = [], attrs = {}, options = {}) {
  const tape = new GradientTape();
  tape.watch(table);
  const [y] = tape.record(() => executeOp(op, [table, ...others], attrs));
  return tape.gradient(y, table, options)[0];
}

test('a step function has no gradient', () => {
  for (const op of ['Floor', 'Round', 'ZerosLike']) assert.equal(gradientOf(op), null);
});

test('a gradient that is not known is an error that names the op', () => {
  assert.throws(() => gradientOf('InplaceAdd', [[0], [[1, 1]]]), /InplaceAdd has no gradient/);
  assert.throws(() => gradientOf('Qr', [], { full_matrices: true }), { code: 'UNIMPLEMENTED', message: /Qr/ });
  const second = ([x]) =>
    pullBack((xs) => executeOp('CTCLoss', [xs[0], [[0, 0]], [0], [3]]), [x], [toTensor([1]), null]);
  const logits = executeOp('ExpandDims', [table, 1]);
  assert.throws(() => pullBack(second, logits, logits), /PreventGradient/);
});

test('gathers of whole rows give slices', () => {
  for (const [op, others] of [
    ['Gather', [[2, 2]]],
    ['GatherV2', [[[2], [2]], -2]],
    ['GatherNd', [[[2], [2]]]],
  ]) {
    const { indices, values, denseShape } = gradientOf(op, others, {}, { sparse: true });
    assert.deepEqual(
      [indices.toJS(), values.shape, denseShape.toJS()],
      [
        [2, 2],
        [2, 2],
        [3, 2],
      ],
      op,
    );
  }
});
