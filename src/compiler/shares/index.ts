export { withPadding } from './padding.js';
export { sharesIn, type Shares } from './shares.js';
export { splitByShares } from './split.js';
