// Bundles the compiled modules of dist/ into the few files that users import.
import { bundleForBrowsers } from './bundle/browser.mjs';
import { bundleForNode } from './bundle/node.mjs';

await Promise.all([bundleForNode(), bundleForBrowsers()]);
