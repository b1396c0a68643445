import './choices.js';
import './generator-state.js';
import './parameterized.js';
import './uniform-normal.js';
