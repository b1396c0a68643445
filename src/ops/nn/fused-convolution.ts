// What `optimize_for_inference` writes in place of a resize, a mirror pad and a convolution.
import { broadcasted, extractRun } from '../../core/movement.js';
import { addDims, withRank, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { listOf, vector } from '../../core/values.js';
import { runOp } from '../../kernel/compose.js';
import type { ShapeInput } from '../../kernel/definition.js';
import type { AttrsOf } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import { resizeBilinear, resizedShape } from '../image/resize.js';
import { conv2DShape } from './convolution.js';
import { expectShape, sizesIn } from './operands.js';
import { convolutionGeometry } from './window.js';

type Attrs = AttrsOf<'FusedPadConv2D'>;

function padAndConvolveShape(attrs: Attrs, input: PartialShape, paddings: ShapeInput, filter: ShapeInput): Shape {
  expectShape(paddings, [4, 2], 'paddings');
  const sizes = paddings.value ? listOf(paddings.value) : [0, 0, -1, -1, -1, -1, 0, 0];
  if (paddings.value && sizes.some((size, i) => size < 0 || (size > 0 && (i < 2 || i > 5)))) {
    throw invalidArgument(`paddings may only add to the height and the width, but are [${sizes.join(', ')}]`);
  }
  const padded = withRank(input, 4, 'the input').map((size, i) => addDims(size, sizes[2 * i], sizes[2 * i + 1]));
  return conv2DShape(attrs, padded, filter.shape);
}

/** Where large strides leave some of the image unread, these ops center their windows, unlike `Conv2D`. */
function withoutUnreadMargin(attrs: Attrs, image: Tensor, filter: Tensor): Tensor {
  const margins = convolutionGeometry(attrs, image.shape, filter.shape).axes.map(
    ({ input, window, stride, output }) => {
      const unread = input - (output - 1) * stride - window;
      return output && Math.max(0, Math.floor((attrs.padding === 'VALID' ? unread - 1 : unread) / 2));
    },
  );
  return runOp('Slice', [image, vector('int32', [0, ...margins, 0]), vector('int32', [-1, -1, -1, -1])])[0];
}

/**
 * Every image of a batch gets the result of the first. That is a defect of TensorFlow's kernel, which never clears its
 * cache of padded rows, but it is the answer that a graph with these ops has there.
 */
function padAndConvolve(attrs: Attrs, input: Tensor, paddings: Tensor, filter: Tensor): Tensor[] {
  const { mode, strides, padding } = attrs;
  const [batch] = input.shape;
  const first = extractRun(input, 0, input.shape.with(0, Math.min(batch, 1)));
  const [padded] = runOp('MirrorPad', [first, paddings], { mode });
  const [result] = runOp('Conv2D', [withoutUnreadMargin(attrs, padded, filter), filter], { strides, padding });
  return [broadcasted(result, result.shape.with(0, batch))];
}

implementShapeChecked('FusedPadConv2D', {
  shape: ({ attrs, inputs: [input, paddings, filter] }) => [padAndConvolveShape(attrs, input.shape, paddings, filter)],
  kernel: ({ attrs }, [input, paddings, filter]) => padAndConvolve(attrs, input, paddings, filter),
});

implementShapeChecked('FusedResizeAndPadConv2D', {
  shape({ attrs, inputs: [input, size, paddings, filter] }) {
    return [padAndConvolveShape(attrs, resizedShape({}, input.shape, sizesIn(size, 2, 'size')), paddings, filter)];
  },
  kernel({ attrs }, [input, size, paddings, filter]) {
    const shape = resizedShape({}, input.shape, listOf(size));
    const resized = resizeBilinear({ align_corners: attrs.resize_align_corners }, input, shape, input.dtype);
    return padAndConvolve(attrs, resized, paddings, filter);
  },
});
