import './resize.js';
