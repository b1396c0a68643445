// The system does not start the emulator by itself, so child processes go through the same script.
process.execPath = `${__dirname}/node`;
