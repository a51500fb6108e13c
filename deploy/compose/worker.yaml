kafka:
  bootstrap_servers: kafka:19092
  group_id: tagger
input:
  topics: [documents]
output:
  topic: documents.tagged
classifiers:
  language: {model: "builtin:language"}
  intent: {model: "builtin:support", learn: true}
feedback:
  topic: documents.feedback
