import './reference-variables.js';
import './resource-variables.js';
