# Tags the rows of a table `tickets` from Debezium's change events.
kafka: {bootstrap_servers: "kafka:9092", group_id: ticket-tagger}
input:
  topics: [shop.public.tickets]
  # With the JSON converter's schemas.enable=false, or with a registry, leave out /payload.
  text: [/payload/after/subject, /payload/after/body]
  id: /payload/after/id
  missing_text: abstain # A delete has no `after`.
output: {topic: tickets.tagged}
classifiers:
  language: {model: "builtin:language"}
