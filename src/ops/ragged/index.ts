import './convert.js';
import './rows.js';
import './variant.js';
