package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const log4jConfig = `log4j.rootLogger=%s, console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
`

const logbackConfig = `<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%%level %%msg%%n</pattern></encoder>
  </appender>
  <root level="%s"><appender-ref ref="console"/></root>
</configuration>
`

// LogFlags returns the JVM flags that set ZooKeeper's log level, such as WARN or OFF, whichever
// logging library its release uses. They name files that it writes to dir.
func LogFlags(dir, level string) ([]string, error) {
	log4j, logback := filepath.Join(dir, "log4j.properties"), filepath.Join(dir, "logback.xml")
	flags := []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=" + level,
		"-Dlog4j.configuration=file:" + log4j,
		"-Dlogback.configurationFile=" + logback,
	}
	return flags, errors.Join(
		os.WriteFile(log4j, fmt.Appendf(nil, log4jConfig, level), 0o600),
		os.WriteFile(logback, fmt.Appendf(nil, logbackConfig, level), 0o600),
	)
}
