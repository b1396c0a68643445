import { repeat } from './kernel-property.js';

/** The attrs and shapes of a window that fits its input. */
export function drawWindow({ random, size }, rank, { dilates = true, explicit = rank === 2, most = 4 } = {}) {
  const channelsFirst = random.chance(0.15);
  const layout = (batch, space, channels) =>
    channelsFirst ? [batch, channels, ...space] : [batch, ...space, channels];
  const window = repeat(rank, () => random.int(1, most));
  const dilations = repeat(rank, () => (dilates && random.chance(0.25) ? random.int(2, 3) : 1));
  const space = window.map((extent, i) => (extent - 1) * dilations[i] + size(rank === 2 ? 17 : 5));
  const padding = random.pick(explicit ? ['SAME', 'VALID', 'EXPLICIT'] : ['SAME', 'VALID']);
  const strides = repeat(rank, () => random.pick([1, 1, 2, 3]));
  const letters = rank === 2 ? 'HW' : 'DHW';
  const attrs = {
    padding,
    strides: layout(1, strides, 1),
    data_format: channelsFirst ? `NC${letters}` : `N${letters}C`,
  };
  if (dilates) attrs.dilations = layout(1, dilations, 1);
  const margins = window.map((extent) => repeat(2, () => random.int(0, extent - 1)));
  if (padding === 'EXPLICIT') attrs.explicit_paddings = layout([0, 0], margins, [0, 0]).flat();
  const batch = size(2);
  return { attrs, window, ksize: layout(1, window, 1), shapeWith: (channels) => layout(batch, space, channels) };
}
