// A file descriptor as JSON, with only what the protobuf library reads of it. The binary form would need the
// descriptors of descriptors, which take longer to set up than a small model does to read.
const pick = (proto, ...names) =>
  Object.fromEntries(names.filter((name) => Object.hasOwn(proto, name)).map((name) => [name, proto[name]]));

function withOption({ options }, name) {
  return options && Object.hasOwn(options, name) ? { options: pick(options, name) } : {};
}

const describeField = (field) => ({
  ...pick(field, 'name', 'number', 'label', 'type', 'typeName', 'oneofIndex', 'proto3Optional', 'defaultValue'),
  ...withOption(field, 'packed'),
});

const describeEnum = ({ name, value }) => ({ name, value: value.map((item) => pick(item, 'name', 'number')) });

const describeMessage = (message) => ({
  name: message.name,
  field: message.field.map(describeField),
  oneofDecl: message.oneofDecl.map(({ name }) => ({ name })),
  nestedType: message.nestedType.map(describeMessage),
  enumType: message.enumType.map(describeEnum),
  reservedName: message.reservedName,
  extension: [],
  ...withOption(message, 'mapEntry'),
});

export const describeFile = (file) =>
  JSON.stringify({
    $typeName: file.$typeName,
    name: file.name,
    package: file.package,
    syntax: file.syntax,
    dependency: file.dependency,
    messageType: file.messageType.map(describeMessage),
    enumType: file.enumType.map(describeEnum),
    extension: [],
    service: [],
  });

/** JSON as a string literal, in the quotes that need the fewest escapes. */
export const quoted = (json) => `'${json.replace(/['\\]/g, '\\$&')}'`;
