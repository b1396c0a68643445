import './fourier.js';
