import './audio.js';
import './fourier.js';
import './mfcc.js';
