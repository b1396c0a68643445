import './identity.js';
