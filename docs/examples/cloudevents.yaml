# Tags CloudEvents in structured mode. In binary mode the value is `data` itself: leave out /data.
kafka: {bootstrap_servers: "kafka:9092", group_id: review-tagger}
input:
  topics: [reviews]
  text: [/data/title, /data/comment]
  id: /id
output: {topic: reviews.tagged, label_headers: true}
classifiers:
  language: {model: "builtin:language"}
