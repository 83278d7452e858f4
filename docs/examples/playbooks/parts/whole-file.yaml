name: whole-file
kind: validator
description: A file was read to its end
checkpoint: {holds: ['output.content != ""', output.next_offset == nil]}
