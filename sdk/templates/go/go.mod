module cas-plugin

go 1.21
