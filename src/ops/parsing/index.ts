import './csv.js';
import './examples.js';
import './raw.js';
