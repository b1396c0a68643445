import './color.js';
import './crop-and-resize.js';
import './glimpse.js';
import './non-max-suppression.js';
import './projective-transform.js';
import './resize-separable.js';
import './resize.js';
