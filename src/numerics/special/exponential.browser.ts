// A browser has no machine code to agree with.
export const exp = Math.exp;
export const tanh = Math.tanh;
