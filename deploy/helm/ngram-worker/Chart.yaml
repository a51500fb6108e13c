apiVersion: v2
name: ngram-worker
description: Tags the documents on a Kafka topic, and learns from corrections
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [kafka, text-classification, language-identification]
