# Starts the broker through the class by which Kafka's own image turns its environment into settings.
set -eu
export CLUSTER_ID=Zmxvd2N1YmUtdGVzdGluZw
java=(java -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 "$KAFKA_OPTS" -cp '/jars/*')
touch /etc/kafka/docker/{log4j2,tools-log4j2}.yaml
[ -e "$KAFKA_LOG_DIRS/meta.properties" ] && again=true || again=false
"${java[@]}" kafka.docker.KafkaDockerWrapper setup -D /etc/kafka/docker -M /mnt -F /opt/kafka/config || $again
exec "${java[@]}" kafka.Kafka /opt/kafka/config/server.properties
